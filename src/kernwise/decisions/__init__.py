"""Acting on a fitted model: the next experiments, and its posterior as a function of tensors."""
