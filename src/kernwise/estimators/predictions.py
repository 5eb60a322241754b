"""The prediction methods that every regressor shares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from inspect import signature
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from kernwise.decisions.suggestion import distinct_candidates, goals, thompson
from kernwise.estimators.settings import check_count, seed_from
from kernwise.prediction.checks import check_noise
from kernwise.prediction.output import Output, Query
from kernwise.prediction.predictor import Predictor
from kernwise.prediction.results import Summary
from kernwise.tables.reading.chunks import chunks_of, is_chunked

if TYPE_CHECKING:
    from kernwise.decisions.view import TorchView

MAX_COVARIANCE_ROWS = 20_000

T = TypeVar("T")


def _over_chunks(method: Callable[..., T]) -> Callable[..., T]:
    """Let a method whose result has one entry for each row take a file or an iterator, a chunk at a time."""

    def joined(parts: Sequence[Any]) -> Any:
        return tuple(map(joined, zip(*parts, strict=True))) if isinstance(parts[0], tuple) else np.concatenate(parts)

    @wraps(method)
    def run(self: Any, X: Any, *arguments: Any, **options: Any) -> T:
        if not is_chunked(X):
            return method(self, X, *arguments, **options)
        given = signature(method).bind(self, X, *arguments, **options).arguments
        if given.get("return_cov") or np.ndim(given.get("noise", 0)):
            raise ValueError("return_cov and a noise for each row need the rows in one piece: use kw.read_table")
        parts: list[Any] = [method(self, chunk, *arguments, **options) for chunk in chunks_of(X, every_row=True)]
        if not parts:
            raise ValueError("X has no rows")
        if isinstance(parts[0], Summary):
            return Summary(*joined([tuple(vars(part).values()) for part in parts]), self.target_names_)  # type: ignore[call-arg, return-value]
        return joined(parts)

    return run


class Predictions:
    """With several targets, each result gains a last axis with one entry for each. Predicting changes nothing."""

    predictor_: Predictor

    @_over_chunks
    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False, noise: Any = True) -> Any:
        """The mean (n,), and if asked the standard deviation (n,) or the covariance (n, n), in y's units.

        ``noise=True`` describes a new observation and ``noise=False`` the function alone. After a fit with
        ``noise_std``, a new observation has the median of that noise, or the stds that you pass as ``noise``.
        """
        if return_std and return_cov:
            raise ValueError("ask for return_std or return_cov, not both")
        with (predictor := self._fitted()).computing():
            queries = _with_noise(predictor, predictor.query(X), noise)
            noisy = not isinstance(noise, bool | np.bool_) or bool(noise)
            if return_cov:
                if len(queries[0][1].x) > MAX_COVARIANCE_ROWS:
                    raise ValueError(
                        f"return_cov takes at most {MAX_COVARIANCE_ROWS:,} rows; use return_std or sample_y"
                    )
                return predictor.stack_each(output.covariance(query, noisy) for output, query in queries)
            if return_std:
                marginals = [output.marginals(query) for output, query in queries]
                return predictor.stack_each((part.mean, part.std(noisy)) for part in marginals)
            return predictor.stack(output.mean(query) for output, query in queries)

    @_over_chunks
    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The ends of an interval that holds a new observation with probability ``level``.

        Its width comes from the held-out residuals' own quantiles, so it need not be 1.96 std at 95%.
        """
        with (predictor := self._fitted()).computing():
            lower, upper = predictor.describe(predictor.query(X), level)[2:]
        return lower, upper

    @_over_chunks
    def predict_summary(self, X: Any, level: float = 0.95) -> Summary:
        """The mean, std and interval in one pass, and which rows lie outside the training inputs."""
        with (predictor := self._fitted()).computing():
            query = predictor.query(X)
            mean, std, lower, upper = predictor.describe(query, level)
            return Summary(mean, std, lower, upper, predictor.is_outside(query), predictor.target_names)

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0, noise: bool = False) -> np.ndarray:
        """Posterior draws (n, n_samples), or (n, targets, n_samples). A column is one coherent function."""
        count = check_count("n_samples", n_samples)
        with (predictor := self._fitted()).computing():
            query, generator = predictor.query(X), predictor.generator(seed_from(random_state))
            return predictor.stack((output.sample(query, count, noise, generator) for output in predictor.outputs), 1)

    def sample_function(self, n_samples: int = 1, random_state: Any = 0) -> Callable[[Any], np.ndarray]:
        """Posterior functions that can be evaluated anywhere, later: a callable from X to what ``sample_y`` gives."""
        count = check_count("n_samples", n_samples)
        with (predictor := self._fitted()).computing():
            generator = predictor.generator(seed_from(random_state))
            draws = [output.functions(count, generator) for output in predictor.outputs]

        def values(X: Any) -> np.ndarray:
            with predictor.computing():
                query = predictor.query(X)
                return predictor.stack((draw(query) for draw in draws), 1)

        return values

    def suggest(
        self, candidates: Any, n: int = 10, maximize: bool | Mapping[Any, bool] = True, random_state: Any = 0
    ) -> np.ndarray:
        """The positions (n,) of the candidates most worth trying next, by Thompson sampling.

        Each is the best of the remaining rows under one function drawn from the posterior. Rows with the same inputs
        count once. With several targets, each suggestion strikes its own balance among them, and ``maximize`` may
        map the names or positions of those that matter to ``True`` or ``False``.
        """
        n = check_count("n", n)
        with (predictor := self._fitted()).computing():
            signed = goals(maximize, predictor.outputs, predictor.target_names)
            query = predictor.query(candidates)
            rows = distinct_candidates(query, predictor.encoding, candidates)
            if n > len(rows):
                raise ValueError(
                    f"only {len(rows):,} of the candidates are distinct and complete, so {n:,} is too many"
                )
            return thompson(signed, query, rows, n, seed_from(random_state))

    def torch_view(self) -> "TorchView":
        """The posterior as it is now, as a differentiable function of tensors: see :class:`TorchView`."""
        from kernwise.decisions.view import TorchView

        return TorchView(self._fitted())

    def column_importances(self, X: Any, y: Any) -> Any:
        """How much R² falls on these rows when each input column is shuffled, as a dict for each target."""
        with (predictor := self._fitted()).computing():
            return _per_target(predictor.importances(predictor.query(X), y))

    def _fitted(self) -> Predictor:
        """The model as it is now. A method takes it once, so an ``update`` in another thread cannot come between."""
        if "predictor_" not in vars(self):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")
        return self.predictor_

    def _each(self, read: Callable[[Output], Any]) -> Any:
        """``read(output)``, or a list of them where there are several targets."""
        with (predictor := self._fitted()).computing():
            return _per_target([read(output) for output in predictor.outputs])


def _per_target(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def _with_noise(predictor: Predictor, query: Query, noise: Any) -> list[tuple[Output, Query]]:
    """Each target's output and query, which has the stds in ``noise`` unless that is a boolean."""
    if isinstance(noise, bool | np.bool_):
        return [(output, query) for output in predictor.outputs]
    stds = check_noise(noise, (len(query.x), len(predictor.outputs))).T
    return [(output, replace(query, noise_std=std)) for output, std in zip(predictor.outputs, stds, strict=True)]
