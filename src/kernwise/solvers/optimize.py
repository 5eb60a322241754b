"""Maximising an objective over a module's parameters, within their bounds."""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from importlib import import_module

import numpy as np
import scipy
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from kernwise.arrays.threads import single_threaded_blas
from kernwise.errors import FitError
from kernwise.kernels.parameter import Learnable, Parameter

Objective = Callable[[], Tensor]

_MAX_NEWTON_PARAMETERS = 40
_NEWTON_STEPS = 10
_NUDGE = 1e-3
_LEAST_CURVATURE = 1e-5


def one_blas_thread() -> AbstractContextManager[object]:
    """A context for algebra on small matrices, where OpenBLAS's idle threads would spin against torch's."""
    # Only a library that is loaded can be limited, and SciPy brings its own OpenBLAS.
    import_module("scipy.linalg")
    return single_threaded_blas()


@torch.enable_grad()
def maximize(
    objective: Objective, module: Learnable, steps: int, tolerance: float = 1e-6, sketch: Objective | None = None
) -> float:
    """Leave ``module`` at the best parameters found in about ``steps`` evaluations, and return the value there.

    ``objective`` should be a mean over rows. The search stops when a step gains less than ``tolerance``. ``sketch``
    is a much cheaper objective of about the same curvature, which saves most of the steps from a good start.
    """
    if not any(p.requires_grad for p in module.parameters()):
        with torch.no_grad():
            return float(objective())
    search = _Search(objective, module)
    with one_blas_thread():
        if sketch is None or len(search.point) > _MAX_NEWTON_PARAMETERS or not _newton(search, sketch, tolerance):
            _lbfgs(search, steps, tolerance)
    search.assign(search.point)
    return search.value


class _Search:
    """The learned parameters as one vector, and the best ``point`` and ``value`` so far."""

    def __init__(self, objective: Objective, module: Learnable) -> None:
        self._objective, self._parameters = objective, [p for p in module.parameters() if p.requires_grad]
        limits = {id(m.raw): m.raw_bounds() for m in module.modules() if isinstance(m, Parameter)}
        ranges = [limits.get(id(p)) or (np.full(p.shape, -np.inf), np.full(p.shape, np.inf)) for p in self._parameters]
        self.low, self.high = (np.concatenate([np.ravel(pair[side]) for pair in ranges]) for side in (0, 1))
        self.value, self.point = -math.inf, _flat(self._parameters)

    def assign(self, point: np.ndarray) -> None:
        parts = torch.tensor(point).split([p.numel() for p in self._parameters])
        for parameter, part in zip(self._parameters, parts, strict=True):
            parameter.detach().copy_(part.view_as(parameter))

    def evaluate(self, point: np.ndarray, other: Objective | None = None) -> tuple[float, np.ndarray]:
        """The value and gradient of the objective, or of an ``other`` one that does not count towards the best."""
        self.assign(point)
        result = (other or self._objective)()
        gradient = _flat(torch.autograd.grad(result, self._parameters, allow_unused=True, materialize_grads=True))
        if not (math.isfinite(value := result.item()) and np.isfinite(gradient).all()):
            raise FitError("the marginal likelihood is not finite; check the kernel's parameters")
        if other is None and value > self.value:
            self.value, self.point = value, point.copy()
        return value, gradient


def _newton(search: _Search, sketch: Objective, tolerance: float) -> bool:
    """BFGS steps that start from the sketch's Hessian. Returns whether they converged."""
    point = search.point
    try:
        slopes = np.array([search.evaluate(point + d, sketch)[1] for d in _NUDGE * np.eye(len(point) + 1, len(point))])
        change = (slopes[-1] - slopes[:-1]) / _NUDGE
        values, vectors = np.linalg.eigh((change + change.T) / 2)
        curvature = (vectors * np.abs(values).clip(_LEAST_CURVATURE)) @ vectors.T
        gradient = search.evaluate(point)[1]
        for _ in range(_NEWTON_STEPS):
            free = ~(((point <= search.low) & (gradient < 0)) | ((point >= search.high) & (gradient > 0)))
            step = np.zeros_like(point)
            step[free] = np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
            if gradient @ step < 2 * tolerance:
                return True
            step = (point + step / max(1.0, np.abs(step).max())).clip(search.low, search.high) - point
            fall = gradient - (gradient := search.evaluate(point := point + step)[1])
            if step @ fall > 0:
                pushed = curvature @ step
                curvature += np.outer(fall, fall) / (step @ fall) - np.outer(pushed, pushed) / (step @ pushed)
    except FitError:
        # L-BFGS-B has a line search to back away with, or raises the error itself.
        return False
    return False


def _lbfgs(search: _Search, steps: int, tolerance: float) -> None:
    first: tuple[float, float] | None = None
    gains: list[float] = []

    def negated(point: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal first
        try:
            value, gradient = search.evaluate(point)
        except FitError:
            if first is None:
                raise
            # A trial step went where the algebra fails. A poor value sends the line search back.
            return first[1] * (first[0] - search.value + 10), np.zeros_like(point)
        # Measuring from the first value makes the stopping rule the same in any units. With bounds, L-BFGS-B's
        # first step is the gradient itself, so that is scaled to a length of at most 1.
        first = first or (value, 1 / max(1.0, float(np.linalg.norm(gradient))))
        return first[1] * (first[0] - value), -first[1] * gradient

    def stop_when_flat(_: np.ndarray) -> None:
        gains.append(search.value)
        if len(gains) > 2 and gains[-1] - gains[-3] < 2 * tolerance:
            raise StopIteration

    options = {"maxfun": steps, "maxiter": steps, "ftol": 0, "gtol": 1e-9, "maxcor": 30, "maxls": 8}
    bounds = scipy.optimize.Bounds(search.low, search.high)
    scipy.optimize.minimize(
        negated, search.point, jac=True, method="L-BFGS-B", bounds=bounds, callback=stop_when_flat, options=options
    )


def _flat(tensors: Iterable[Tensor]) -> np.ndarray:
    return parameters_to_vector(t.contiguous() for t in tensors).double().numpy(force=True)
