"""L-BFGS-B over a module's parameters."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from scipy.optimize import Bounds, minimize
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from kernwise.errors import FitError
from kernwise.kernels import Parameter


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")


@torch.enable_grad()
def maximize(objective: Callable[[], Tensor], module: nn.Module, steps: int, tolerance: float = 1e-6) -> float:
    """Leave ``module`` at the best parameters found in about ``steps`` evaluations, and return the value there.

    ``objective`` should be a mean over rows. The search stops when a step gains less than ``tolerance``.
    """
    parameters = [p for p in module.parameters() if p.requires_grad]
    if not parameters or steps == 0:
        with torch.no_grad():
            return float(objective())
    limits = {id(m.raw): m.raw_bounds() for m in module.modules() if isinstance(m, Parameter)}
    ranges = [limits.get(id(p), (torch.full_like(p, -math.inf), torch.full_like(p, math.inf))) for p in parameters]
    low, high = (_flat([pair[side] for pair in ranges]) for side in (0, 1))
    best_value, best_point = -math.inf, _flat(parameters)
    first: tuple[float, float] | None = None

    def assign(point: np.ndarray) -> None:
        for p, part in zip(parameters, torch.tensor(point).split([p.numel() for p in parameters]), strict=True):
            p.detach().copy_(part.view_as(p))

    def negated(point: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best_value, best_point, first
        assign(point)
        try:
            result = objective()
            gradient = _flat(torch.autograd.grad(result, parameters, allow_unused=True, materialize_grads=True))
            if not (result.isfinite() and np.isfinite(gradient).all()):
                raise FitError("the marginal likelihood is not finite; check the kernel's parameters")
        except FitError:
            if first is None:
                raise
            # A trial step went where the algebra fails. A poor value sends the line search back.
            return first[1] * (first[0] - best_value + 10), np.zeros_like(point)
        value = result.item()
        # Measuring from the first value makes the stopping rule the same in any units. With bounds, L-BFGS-B's
        # first step is the gradient itself, so that is scaled to a length of at most 1.
        first = first or (value, 1 / max(1.0, float(np.linalg.norm(gradient))))
        if value > best_value:
            best_value, best_point = value, point.copy()
        return first[1] * (first[0] - value), -first[1] * gradient

    gains: list[float] = []

    def stop_when_flat(_: np.ndarray) -> None:
        gains.append(best_value)
        if len(gains) > 2 and gains[-1] - gains[-3] < 2 * tolerance:
            raise StopIteration

    options = {"maxfun": steps, "maxiter": steps, "ftol": 0, "gtol": 1e-9, "maxcor": 30, "maxls": 8}
    # The optimiser's own algebra is tiny, and OpenBLAS's idle threads would spin against torch's.
    with _thread_pools().limit(limits=1):
        bounds = Bounds(low, high)
        minimize(
            negated, best_point, jac=True, method="L-BFGS-B", bounds=bounds, callback=stop_when_flat, options=options
        )
    assign(best_point)
    return best_value


def _flat(tensors: "list[Tensor] | list[nn.Parameter] | tuple[Tensor, ...]") -> np.ndarray:
    return parameters_to_vector(t.contiguous() for t in tensors).double().numpy(force=True)
