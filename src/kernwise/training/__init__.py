"""From rows to a predictor. ``fitting.py`` shows the steps in order, and each returns a new value."""
