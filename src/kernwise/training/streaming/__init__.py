"""Rows that do not fit in memory, or that several processes share."""
