"""The third stage: what each column means, which columns to use, and whether the rows form a series."""
