"""The kinds of GP that a fit can make of one target, and the steps that only they take."""
