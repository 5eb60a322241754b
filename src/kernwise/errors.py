"""The errors that kernwise raises beyond plain ``ValueError`` for bad input."""


class FitError(RuntimeError):
    """Training or a linear solve failed on input that looked valid."""


class ModelFileError(ValueError):
    """A model file is damaged, too new, or not a kernwise model."""
