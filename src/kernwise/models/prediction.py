"""The prediction methods that every regressor shares."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from inspect import signature
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from kernwise.models.checks import check_fitted, check_noise, check_targets
from kernwise.models.data import check_inputs
from kernwise.models.novelty import Novelty
from kernwise.models.output import Output, Query
from kernwise.models.results import Summary
from kernwise.models.suggestion import distinct_candidates, goals, thompson
from kernwise.models.view import TorchView
from kernwise.networks import run_in_blocks
from kernwise.tables import Encoding
from kernwise.tables.reading.chunks import chunks_of, is_chunked

MAX_COVARIANCE_ROWS = 20_000

T = TypeVar("T")


def seed_from(random_state: Any) -> int:
    """A seed from a number, a ``RandomState`` or ``None``. ``None`` leaves numpy's global generator alone."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**31))
    if isinstance(random_state, Integral):
        return int(random_state)
    from sklearn.utils import check_random_state

    return int(check_random_state(random_state).randint(2**31))


def as_rows(x: np.ndarray, device: torch.device) -> Tensor:
    """Encoded inputs as flat rows. Images keep a small dtype."""
    dtype = x.dtype if x.dtype in (np.uint8, np.float32) else np.float64
    return torch.from_numpy(np.require(x, dtype, ["C", "W"])).to(device).flatten(1)


def _over_chunks(method: Callable[..., T]) -> Callable[..., T]:
    """Let a method whose result has one entry for each row take a file or an iterator, a chunk at a time."""

    def joined(parts: Sequence[Any]) -> Any:
        if isinstance(parts[0], Summary):
            return Summary(*joined([tuple(vars(part).values()) for part in parts]))
        return tuple(map(joined, zip(*parts, strict=True))) if isinstance(parts[0], tuple) else np.concatenate(parts)

    @wraps(method)
    def run(self: Any, X: Any, *arguments: Any, **options: Any) -> T:
        if not is_chunked(X):
            return method(self, X, *arguments, **options)
        given = signature(method).bind(self, X, *arguments, **options).arguments
        if given.get("return_cov") or np.ndim(given.get("noise", 0)):
            raise ValueError("return_cov and a noise for each row need the rows in one piece: use kw.read_table")
        if parts := [method(self, chunk, *arguments, **options) for chunk in chunks_of(X, every_row=True)]:
            return joined(parts)
        raise ValueError("X has no rows")

    return run


class Predictions:
    """With several targets, each result gains a last axis with one entry for each. Predicting changes nothing."""

    encoding_: Encoding
    target_names_: list[str] | None
    _outputs: list[Output]
    _novelty: Novelty
    _is_flat: bool

    @_over_chunks
    @torch.no_grad()
    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False, noise: Any = True) -> Any:
        """The mean (n,), and if asked the standard deviation (n,) or the covariance (n, n), in y's units.

        ``noise=True`` describes a new observation and ``noise=False`` the function alone. After a fit with
        ``noise_std``, a new observation has the median of that noise, or the stds that you pass as ``noise``.
        """
        if return_std and return_cov:
            raise ValueError("ask for return_std or return_cov, not both")
        queries, noisy = self._queries(X, noise), not isinstance(noise, bool | np.bool_) or bool(noise)
        if return_cov:
            if len(queries[0][1].x) > MAX_COVARIANCE_ROWS:
                raise ValueError(f"return_cov takes at most {MAX_COVARIANCE_ROWS:,} rows; use return_std or sample_y")
            return self._stack_each(output.covariance(query, noisy) for output, query in queries)
        if return_std:
            marginals = [output.marginals(query) for output, query in queries]
            return self._stack_each((part.mean, part.std(noisy)) for part in marginals)
        return self._stack(output.mean(query) for output, query in queries)

    @_over_chunks
    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The ends of an interval that holds a new observation with probability ``level``.

        Its width comes from the held-out residuals' own quantiles, so it need not be 1.96 std at 95%.
        """
        lower, upper = self._describe(self._queries(X), level)[2:]
        return lower, upper

    @_over_chunks
    def predict_summary(self, X: Any, level: float = 0.95) -> Summary:
        """The mean, std and interval in one pass, and which rows lie outside the training inputs."""
        queries = self._queries(X)
        query = queries[0][1]
        outside = (run_in_blocks(self._novelty, query.x) > 0.5).numpy(force=True) | (query.hidden > 0)
        mean, std, lower, upper = self._describe(queries, level)
        return Summary(mean, std, lower, upper, outside)

    @torch.no_grad()
    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0, noise: bool = False) -> np.ndarray:
        """Posterior draws (n, n_samples), or (n, targets, n_samples). A column is one coherent function."""
        generator = self._generator(n_samples, random_state)
        return self._stack((out.sample(query, n_samples, noise, generator) for out, query in self._queries(X)), 1)

    @torch.no_grad()
    def sample_function(self, n_samples: int = 1, random_state: Any = 0) -> Callable[[Any], np.ndarray]:
        """Posterior functions that can be evaluated anywhere, later: a callable from X to what ``sample_y`` gives."""
        check_fitted(self)
        generator = self._generator(n_samples, random_state)
        draws = [output.functions(n_samples, generator) for output in self._outputs]

        @torch.no_grad()
        def values(X: Any) -> np.ndarray:
            query = self._query(X)
            return self._stack((draw(query) for draw in draws), 1)

        return values

    @torch.no_grad()
    def suggest(
        self, candidates: Any, n: int = 10, maximize: bool | Mapping[Any, bool] = True, random_state: Any = 0
    ) -> np.ndarray:
        """The positions (n,) of the candidates most worth trying next, by Thompson sampling.

        Each is the best of the remaining rows under one function drawn from the posterior. Rows with the same inputs
        count once. With several targets, each suggestion strikes its own balance among them, and ``maximize`` may
        map the names or positions of those that matter to ``True`` or ``False``.
        """
        if isinstance(n, bool) or not isinstance(n, Integral) or n < 1:
            raise ValueError(f"n must be a whole number from 1 up, not {n!r}")
        check_fitted(self)
        signed = goals(maximize, self._outputs, self.target_names_)
        query = self._query(candidates)
        rows = distinct_candidates(query, self.encoding_, candidates)
        if n > len(rows):
            raise ValueError(f"only {len(rows):,} of the candidates are distinct and complete, so {n:,} is too many")
        return thompson(signed, query, rows, int(n), seed_from(random_state))

    def torch_view(self) -> TorchView:
        """The posterior as it is now, as a differentiable function of tensors: see :class:`TorchView`."""
        check_fitted(self)
        return TorchView(self._outputs, self.encoding_, self._novelty.landmarks.device, self._is_flat)

    @torch.no_grad()
    def column_importances(self, X: Any, y: Any) -> Any:
        """How much R² falls on these rows when each input column is shuffled, as a dict for each target."""
        query = self._query(X)
        if self.encoding_.image_shape is not None:
            raise ValueError("images have no columns to rank")
        targets = check_targets(y, len(query.x)).reshape(len(query.x), -1)
        shuffled = query.x[torch.randperm(len(targets), generator=torch.Generator().manual_seed(0))]
        sources = torch.as_tensor(self.encoding_.sources, device=query.x.device)

        def ranked(output: Output, actual: np.ndarray) -> dict[str, float]:
            def loss(source: int) -> float:
                mean = output.mean(replace(query, x=torch.where(sources == source, shuffled, query.x)))
                return float(np.mean((mean - actual) ** 2) / (actual.var() or 1.0))

            intact = loss(-1)
            return {name: loss(source) - intact for source, name in enumerate(self.encoding_.names)}

        return self._per_target([ranked(*pair) for pair in zip(self._outputs, targets.T, strict=True)])

    @torch.no_grad()
    def _describe(self, queries: list[tuple[Output, Query]], level: float) -> tuple[np.ndarray, ...]:
        widths = [output.model.calibration.half_width(level) for output, _ in queries]
        parts = zip((output.marginals(query) for output, query in queries), widths, strict=True)
        return self._stack_each((part.mean, part.std(), *part.interval(width)) for part, width in parts)

    def _query(self, X: Any) -> Query:
        check_fitted(self)
        if is_chunked(X):
            raise ValueError("this method needs the rows in one piece, not a file or an iterator: use kw.read_table")
        data = check_inputs(X)
        x = as_rows(self.encoding_.transform(data), self._novelty.landmarks.device)
        return Query(x, self.encoding_.unfamiliar(data))

    def _queries(self, X: Any, noise: Any = True) -> list[tuple[Output, Query]]:
        query = self._query(X)
        if isinstance(noise, bool | np.bool_):
            return [(output, query) for output in self._outputs]
        stds = check_noise(noise, (len(query.x), len(self._outputs))).T
        return [(output, replace(query, noise_std=std)) for output, std in zip(self._outputs, stds, strict=True)]

    def _stack(self, parts: Iterable[np.ndarray], axis: int = -1) -> np.ndarray:
        arrays = list(parts)
        return arrays[0] if self._is_flat else np.stack(arrays, axis)

    def _stack_each(self, results: Iterable[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
        return tuple(self._stack(parts) for parts in zip(*results, strict=True))

    @staticmethod
    def _per_target(values: list[Any]) -> Any:
        return values[0] if len(values) == 1 else values

    @staticmethod
    def _generator(n_samples: int, random_state: Any) -> torch.Generator:
        if not isinstance(n_samples, Integral) or n_samples < 1:
            raise ValueError(f"n_samples must be a whole number from 1 up, not {n_samples!r}")
        return torch.Generator().manual_seed(seed_from(random_state))
