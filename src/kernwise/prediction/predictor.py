"""The whole fitted model: from a user's rows to each target's predictions."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernwise.arrays import Array, Plain, like, moved, namespace, needs_torch, to_numpy
from kernwise.arrays.libraries import is_tensor
from kernwise.arrays.randomness import Generator
from kernwise.prediction.checks import check_noise, check_targets
from kernwise.prediction.networks import run_in_blocks
from kernwise.prediction.novelty import Novelty
from kernwise.prediction.output import Output, Query
from kernwise.prediction.rows import Rows, as_rows
from kernwise.tables import Encoding
from kernwise.tables.reading.chunks import is_chunked


@dataclass(frozen=True, eq=False)
class Predictor(Plain):
    """What a fit produces and a model file holds. It never changes, so any number of threads may use it.

    ``outputs`` has one entry for each target, and ``is_flat`` says that y had the shape (n,). An exact posterior
    holds the training rows in the given ``order``.
    """

    encoding: Encoding
    outputs: list[Output]
    novelty: Novelty
    target_names: list[str] | None
    is_flat: bool
    order: Array

    @property
    def device(self) -> Any:
        """Where its tensors are, or ``None`` if it holds NumPy arrays."""
        return self.novelty.landmarks.device if is_tensor(self.novelty.landmarks) else None

    def placed(self, device: Any) -> "Predictor":
        """The predictor for a torch device or its name. On the CPU it holds NumPy arrays, unless a part needs torch."""
        place = None if str(device) == "cpu" and not needs_torch(self) else device
        return self if str(place) == str(self.device) else moved(self, place)

    def __getstate__(self) -> dict[str, Any]:
        # A pickle names no device.
        return vars(self.placed("cpu"))

    def check(self) -> None:
        """Raise an error if parts that are each valid do not fit together, as in a file that was edited."""
        encoding, row, count = self.encoding, self.novelty.scaler.center[None], len(self.outputs)
        if not count or (self.is_flat and count > 1) or (self.target_names and len(self.target_names) != count):
            raise ValueError(f"{count:,} outputs do not match the targets")
        if encoding.image_shape is None:
            if not len(encoding.names) == len(encoding.encoders) == len(encoding.weights):
                raise ValueError("each column needs one encoder and one weight")
            if len(encoding.sources) != row.shape[1]:
                raise ValueError(f"the encoding gives {len(encoding.sources):,} columns, not {row.shape[1]:,}")
        # A user's class is not called before the user asks for it.
        if not needs_torch(self):
            with self.computing():
                for output in self.outputs:
                    output.model.check(row)

    def computing(self) -> AbstractContextManager[Any]:
        """The context of every prediction."""
        return namespace(self.novelty.landmarks).serving()

    def generator(self, seed: int) -> Generator:
        return namespace(self.novelty.landmarks).generator(seed)

    def query(self, X: Any) -> Query:
        """The user's rows, checked and encoded."""
        if is_chunked(X):
            raise ValueError("this method needs the rows in one piece, not a file or an iterator: use kw.read_table")
        x, hidden = self.encoding.encode(X)
        return Query(as_rows(x, self.device), hidden)

    def stack(self, parts: Iterable[np.ndarray], axis: int = -1) -> np.ndarray:
        """The targets' results as one array, which has no axis for them if y had none."""
        arrays = list(parts)
        return arrays[0] if self.is_flat else np.stack(arrays, axis)

    def stack_each(self, results: Iterable[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
        return tuple(self.stack(parts) for parts in zip(*results, strict=True))

    def describe(self, query: Query, level: float) -> tuple[np.ndarray, ...]:
        """The mean, the std, and the ends of the interval."""
        widths = [output.calibration.half_width(level) for output in self.outputs]
        parts = zip((output.marginals(query) for output in self.outputs), widths, strict=True)
        return self.stack_each((part.mean, part.std(), *part.interval(width)) for part, width in parts)

    def is_outside(self, query: Query) -> np.ndarray:
        return to_numpy(run_in_blocks(self.novelty, query.x) > 0.5) | (query.hidden > 0)

    def importances(self, query: Query, y: Any) -> list[dict[str, float]]:
        """For each target, how much R² falls on these rows when each input column is shuffled."""
        if self.encoding.image_shape is not None:
            raise ValueError("images have no columns to rank")
        x, targets = query.x, check_targets(y, len(query.x)).reshape(len(query.x), -1)
        shuffled, sources = x[like(np.random.default_rng(0).permutation(len(x)), x)], like(self.encoding.sources, x)

        def ranked(output: Output, actual: np.ndarray) -> dict[str, float]:
            def loss(source: int) -> float:
                mean = output.mean(replace(query, x=namespace(x).where(sources == source, shuffled, x)))
                return float(np.mean((mean - actual) ** 2) / (actual.var() or 1.0))

            intact = loss(-1)
            return {name: loss(source) - intact for source, name in enumerate(self.encoding.names)}

        return [ranked(*pair) for pair in zip(self.outputs, targets.T, strict=True)]

    def updated(self, x: Array, y: Any, noise_std: Any, may_switch: bool) -> "Predictor":
        """The predictor that has also seen these encoded rows."""
        targets = check_targets(y, len(x)).reshape(len(x), -1)
        if targets.shape[1] != len(self.outputs):
            raise ValueError(f"the model has {len(self.outputs)} targets, but y has {targets.shape[1]}")
        outputs = []
        for output, values, stds in zip(self.outputs, targets.T, check_noise(noise_std, targets.shape).T, strict=True):
            rows = Rows.encode(x, output.target, values, stds)
            if noise_std is None:
                rows = replace(rows, known=rows.known + output.target.known)
            log_jacobian = output.log_jacobian + output.target.log_jacobian(values)
            outputs.append(replace(output, model=output.model.updated(rows, may_switch), log_jacobian=log_jacobian))
        return replace(self, outputs=outputs, novelty=self.novelty.covering(x))
