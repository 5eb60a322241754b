"""The processes that fit one model together, through ``torch.distributed``."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from kernwise.advice import advice_of
from kernwise.errors import FitError

T = TypeVar("T")


@dataclass(frozen=True)
class Team:
    """This process is number ``rank`` of ``size``, and computes on ``device``. Number 0 leads.

    Every process must call the same methods in the same order. In a team of one they send nothing.
    """

    device: torch.device
    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls, device: torch.device) -> "Team":
        """The default process group, or this process alone if there is none."""
        if distributed.is_available() and distributed.is_initialized():
            return cls(device, distributed.get_rank(), distributed.get_world_size())
        return cls(device)

    def total(self, *tensors: Tensor) -> list[Tensor]:
        """Each tensor's sum over the processes."""
        if self.size == 1:
            return list(tensors)
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        with _connected():
            if self.size == 2:
                # One exchange, where the ring of an all-reduce waits for several in turn.
                both = [torch.empty_like(flat), torch.empty_like(flat)]
                distributed.all_gather(both, flat)
                flat = both[0] + both[1]
            else:
                distributed.all_reduce(flat)
        parts = flat.split([tensor.numel() for tensor in tensors])
        return [part.view_as(tensor) for part, tensor in zip(parts, tensors, strict=True)]

    def agree(self, value: T) -> T:
        """The leader's ``value``. Machines round differently, so a choice that all must share is made by one."""
        if self.size == 1:
            return value
        content = io.BytesIO()
        if self.rank == 0:
            torch.save(value, content)
        message = [content.getvalue()]
        with _connected():
            distributed.broadcast_object_list(message)
        return value if self.rank == 0 else torch.load(io.BytesIO(message[0]), self.device, weights_only=False)

    def gather(self, value: T) -> list[T]:
        """Every process's ``value``, in order of rank."""
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size
        with _connected():
            distributed.all_gather_object(values, value)
        return values

    def attempt(self, step: Callable[[], T]) -> T:
        """``step()``. If any process's input fails it, all raise an error, and none is left waiting."""
        try:
            result = step()
        except Exception as error:
            self.gather(advice_of(error))
            raise
        for rank, fault in enumerate(self.gather(None)):
            if fault is not None:
                raise ValueError(fault.at(f"in process {rank}"))
        return result


@contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise FitError(f"another process of this fit has stopped, or cannot be reached ({error})") from error
