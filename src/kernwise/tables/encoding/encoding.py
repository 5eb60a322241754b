"""The encoding: how the columns that a model uses become numbers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from kernwise.advice import withholding
from kernwise.tables.column import Column
from kernwise.tables.encoding.categories import CategoryEncoder
from kernwise.tables.encoding.encoders import ClockEncoder, DateEncoder, Gaps, NumberEncoder, TextEncoder
from kernwise.tables.encoding.records import MAX_ROWS, RecordEncoder
from kernwise.tables.encoding.targets import as_numbers
from kernwise.tables.inference.choice import choose_columns
from kernwise.tables.inference.missing import refuse_missing_code
from kernwise.tables.names import NameIndex
from kernwise.tables.parallel import map_columns
from kernwise.tables.parsing.spelling import Missing, Spelling
from kernwise.tables.reading.arrays import table_or_array
from kernwise.tables.reading.dicts import as_records, is_keyed, is_positional
from kernwise.tables.reading.frames import array_as_table
from kernwise.tables.table import Names, Table

Encoder = NumberEncoder | CategoryEncoder | DateEncoder | ClockEncoder | TextEncoder


def _learn(column: Column, kind: str, y: np.ndarray | None, train: np.ndarray) -> tuple[Encoder, list[np.ndarray]]:
    if kind in ("category", "boolean"):
        return CategoryEncoder.learn(column, y, train, kind == "boolean")
    encoders: dict[str, Any] = {"number": NumberEncoder, "date": DateEncoder, "time": ClockEncoder, "text": TextEncoder}
    return encoders[kind].learn(column)


def _stack(blocks: list[list[np.ndarray]]) -> np.ndarray:
    parts = [part for block in blocks for part in block]
    x = np.empty((len(parts), len(parts[0])))
    map_columns(np.copyto, x.shape[1], x, parts)
    return x.T


def _explained(x: np.ndarray, y: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Return, for each block of x's columns, the largest share of a target's variance that a straight line explains."""
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    starts, total = np.cumsum(widths) - widths, np.sum(y**2, axis=0)
    shares = np.zeros(len(widths))
    for width in np.unique(widths) if total.all() else ():
        blocks = x.T[starts[widths == width, None] + np.arange(width)]
        # Columns of one size keep the products well conditioned, whatever their units.
        blocks /= np.abs(blocks).max(axis=2, keepdims=True).clip(min=np.finfo(float).tiny)
        products = blocks @ y
        slopes = np.linalg.pinv(blocks @ blocks.mT, rtol=1e-10, hermitian=True) @ products
        shares[widths == width] = np.max(np.sum(slopes * products, axis=1) / total, axis=1)
    return shares.clip(0, 1)


def _check_target(y: np.ndarray, spelling: Spelling) -> None:
    if np.isin(y, spelling.missing_numbers).any():
        raise ValueError("y holds a value that is declared as missing. Leave out the rows that have no target")
    if not spelling.keeps_extremes:
        for target in y.T:
            refuse_missing_code(target, "y", can_be_declared=False)


@dataclass(eq=False, repr=False)
class Encoding:
    """Turns tables and arrays into finite float64 matrices, in the same way at training and at prediction.

    Attributes
    ----------
    columns : list of str
        Every input column seen in training.
    names : list of str
        The input columns that are used.
    sources : (d,) int array
        For each encoded column, the index in ``names`` of the column that it comes from.
    left_out : dict
        Why each of the other columns is not used.
    is_frame : bool
        Whether training had named columns, which are then found by name.
    """

    columns: list[str]
    names: list[str]
    sources: np.ndarray
    encoders: list[Encoder] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    is_frame: bool = False
    image_shape: tuple[int, ...] | None = None

    @classmethod
    def learn(
        cls,
        X: Any,
        y: Any = None,
        *,
        train: np.ndarray | None = None,
        features: Names = None,
        drop: Names = None,
        categorical: Names = None,
        missing: Missing = None,
        dates: str | None = None,
    ) -> tuple["Encoding", np.ndarray]:
        """Return the encoding of X, and X encoded.

        Only the targets of the rows in the mask ``train`` are used. Those rows are encoded by cross-fitting, so
        the result can differ from ``transform(X)``. Plain arrays of numbers are used whole, with no guessing.
        """
        data = table_or_array(X)
        targets = None if y is None else as_numbers(y)
        if targets is not None:
            if len(targets) != len(data):
                raise ValueError(f"X has {len(data):,} rows but y has {len(targets):,}")
            targets = targets.reshape(len(data), -1)
        train = np.ones(len(data), bool) if train is None else np.asarray(train, bool)
        is_frame = isinstance(data, Table) and not is_positional(X)

        if isinstance(data, np.ndarray):
            if all(option is None for option in (features, drop, categorical, missing)):
                return cls._learn_array(data)
            data = array_as_table(data)
        table = data.spelled(missing, dates)
        spelling = table.columns[0].spelling
        kinds, left_out = choose_columns(table, features, drop, categorical)
        learned = map_columns(lambda name: _learn(table[name], kinds[name], targets, train), len(table), kinds)
        encoders, blocks = zip(*learned, strict=True)
        x, widths = _stack(list(blocks)), np.array([len(block) for block in blocks])

        # An unknown value hides at least its column's even share of y, and more if that column explains more.
        weights = [1 / len(kinds)] * len(kinds)
        if targets is not None:
            _check_target(targets, spelling)
            rows = np.flatnonzero(train)[:: 1 + len(table) // 2000]
            floors = [0.01 if isinstance(encoder, CategoryEncoder) else 1 / len(kinds) for encoder in encoders]
            weights = np.maximum(floors, _explained(x[rows], targets[rows], widths)).tolist()
        sources = np.repeat(np.arange(len(blocks)), widths)
        encoding = cls(table.names, list(kinds), sources, list(encoders), weights, left_out, spelling.missing, is_frame)
        return encoding, x

    @classmethod
    def _learn_array(cls, array: np.ndarray) -> tuple["Encoding", np.ndarray]:
        if array.ndim > 2:
            return cls(["image"], ["image"], np.zeros(1, int), image_shape=array.shape[1:]), array
        names = [f"column{position + 1}" for position in range(array.shape[1])]
        gaps = [Gaps.learn(values) for values in array.T]
        sources = np.repeat(np.arange(len(names)), [1 + gap.marked for gap in gaps])
        encoders: list[Encoder] = [NumberEncoder(gap, None, "", as_written=True) for gap in gaps]
        encoding = cls(names, names, sources, encoders, [1 / len(names)] * len(names))
        return encoding, encoding.transform(array)

    def __repr__(self) -> str:
        return f"Encoding({self.kinds})"

    @property
    def n_columns_in(self) -> int:
        return len(self.columns) if self.image_shape is None else self.image_shape[0]

    @property
    def kinds(self) -> dict[str, str]:
        """What each used column holds: "number", "boolean", "category", "date", "time", "text" or "image"."""
        if self.image_shape is not None:
            return {"image": "image"}
        return {name: encoder.kind for name, encoder in zip(self.names, self.encoders, strict=True)}

    @cached_property
    def _keeps_numbers(self) -> bool:
        """Whether numbers without gaps are encoded as they are."""
        return set(self.kinds.values()) == {"number"} and len(self.sources) == len(self.names) and not self.missing

    def inputs(self, X: Any) -> list[Column] | np.ndarray:
        """Return the used columns of X, or X itself where it needs no encoding."""
        data = table_or_array(X)
        if self.image_shape is not None:
            if isinstance(data, Table) or data.shape[1:] != self.image_shape:
                raise ValueError(f"the model takes images of shape {self.image_shape}, and X has {data.shape[1:]}")
            return data
        if len(data.shape) != 2:
            raise ValueError(f"the model takes rows of {self.n_columns_in} columns, and X has the shape {data.shape}")
        if isinstance(data, Table) and self.is_frame and not is_positional(X):
            return data[self.names].spelled(self.missing).columns
        if isinstance(data, Table) and is_keyed(X):
            # The order of a dict's keys is an accident, so it cannot stand for positions.
            if not set(self.names) <= set(data.names):
                raise ValueError(
                    "the model was fitted on columns without names, so it cannot tell which key is which. Give each "
                    f"row as a list, or use the keys {self.names[0]!r} and so on"
                )
            return data[self.names].spelled(self.missing).columns
        if data.shape[1] not in (self.n_columns_in, len(self.names)):
            raise ValueError(
                f"X has {data.shape[1]} features, but kernwise is expecting {self.n_columns_in} features as input"
            )
        names = self.columns if data.shape[1] == self.n_columns_in else self.names
        if isinstance(data, np.ndarray):
            if names == self.names and self._keeps_numbers and not np.isnan(data).any():
                return data
            data = array_as_table(data, names)
        by_position = dict(zip(names, data.spelled(self.missing).columns, strict=True))
        return [by_position[name] for name in self.names]

    def positions(self, name: str) -> list[int]:
        """Return where a column's value stands among the encoded columns. A category or a text has several places."""
        if not self.is_frame:
            raise ValueError(f"the column {name!r} is asked for by name, and X's columns have no names")
        if (name := self.columns[NameIndex(self.columns).find(name)]) not in self.names:
            raise ValueError(f"the column {name!r} is asked for, and the model leaves it out. Name it in features")
        source = self.names.index(name)
        places = np.flatnonzero(self.sources == source).tolist()
        return places[:1] if self.encoders[source].kind in ("number", "date", "time") else places

    def __getstate__(self) -> dict[str, Any]:
        # A pickle is to hold nothing of the rows that the model was asked about.
        return {name: value for name, value in vars(self).items() if name != "_records"}

    @cached_property
    def _records(self) -> RecordEncoder:
        return RecordEncoder(self.names, self.encoders, self.weights, self.missing)

    @withholding("categorical", "drop")
    def encode(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return both :meth:`transform` and :meth:`unfamiliar`, from one reading of X."""
        records = as_records(X) if self.is_frame else None
        if records is not None and len(records) <= MAX_ROWS and (encoded := self._records.encode(records)):
            return encoded
        inputs = self.inputs(X)
        if isinstance(inputs, np.ndarray):
            return inputs, np.zeros(len(inputs))
        known = np.ones(len(inputs[0]))
        columns = map_columns(lambda encoder, column: encoder.encode(column), len(known), self.encoders, inputs)
        for (_, is_unfamiliar), weight in zip(columns, self.weights, strict=True):
            known[is_unfamiliar] *= 1 - weight
        return _stack([parts for parts, _ in columns]), 1 - known

    def transform(self, X: Any) -> np.ndarray:
        """Return X as a finite (n, d) float64 matrix; images pass through."""
        return self.encode(X)[0]

    def unfamiliar(self, X: Any) -> np.ndarray:
        """Return the (n,) share of y's variance, from 0 to 1, that is hidden by values unknown to training.

        These are unseen categories, and gaps in a column that had none.
        """
        return self.encode(X)[1]
