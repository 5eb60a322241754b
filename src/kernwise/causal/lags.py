"""A multivariate series as a table of its present and its past."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from kernwise.stats.conditional import Source


def lagged_name(name: str, lag: int) -> str:
    return f"{name}[t-{lag}]" if lag else name


@dataclass(frozen=True)
class Window:
    """``origins`` holds each past variable's series and lag. Those up to ``lags`` may be causes.

    The older ones, up to twice that, serve the tests as the past of those causes.
    """

    lags: int = 0
    origins: Mapping[str, tuple[str, int]] = field(default_factory=dict)

    @classmethod
    def of(cls, names: list[str], lags: int) -> "Window":
        origins = {lagged_name(name, lag): (name, lag) for name in names for lag in range(1, 2 * lags + 1)}
        if clash := sorted(set(origins) & set(names)):
            raise ValueError(f"the column {clash[0]!r} has the name that a lagged variable gets; rename it")
        return cls(lags, origins)

    @property
    def causes(self) -> list[str]:
        return sorted(name for name, (_, lag) in self.origins.items() if lag <= self.lags)

    def origin(self, name: str) -> tuple[str, int]:
        return self.origins.get(name, (name, 0))

    def spread(self, sources: Mapping[str, Source], rows: np.ndarray) -> dict[str, Source]:
        """The present and the past variables at these ``rows``."""
        origins = {name: self.origin(name) for name in (*sources, *self.origins)}
        return {name: sources[series].take(rows - lag) for name, (series, lag) in origins.items()}

    def history(self, cause: str, parents: Mapping[str, set[str]]) -> set[str]:
        """The cause's own lagged parents. Given them a test sees only what is new in it, as in PCMCI+ (Runge 2020)."""
        series, lag = self.origin(cause)
        earlier = [self.origins[parent] for parent in parents[series] if parent in self.origins]
        return {lagged_name(name, lag + further) for name, further in earlier}
