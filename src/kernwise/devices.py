"""The ``device`` setting."""

import torch


def resolve_device(device: str | torch.device) -> torch.device:
    """The device to compute on; ``"auto"`` takes a CUDA GPU if there is one."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        resolved = torch.device(device)
    except (RuntimeError, TypeError):
        resolved = None
    if resolved is None or resolved.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'auto', 'cpu' or a CUDA device such as 'cuda:0', not {device!r}")
    if resolved.type == "cuda" and (resolved.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"device={device!r} was asked for, but torch finds {torch.cuda.device_count()} CUDA GPUs")
    return resolved
