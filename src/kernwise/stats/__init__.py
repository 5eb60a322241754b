"""Kernel embeddings of distributions, and the tests and scores that are built on them."""
