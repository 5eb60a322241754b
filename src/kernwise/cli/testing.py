"""What compare and depend share."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

if TYPE_CHECKING:
    from kernwise.stats import Result


@Parameter(name="*", group="The test")
@dataclass(frozen=True, kw_only=True)
class Testing:
    bandwidth: Literal["auto", "bayes", "median"] | float = "auto"
    """auto fuses several kernels; bayes, median or a number selects one."""
    kernel: Literal["deep"] | None = None
    """Train a deep kernel on half of the rows, for images and wide tables."""
    resamples: int = 999
    """The p-value is at least 1 / (resamples + 1)."""
    serial: Annotated[bool | None, Parameter(negative="--no-serial")] = None
    """Whether rows depend on their neighbours, as in a time series, if that is misjudged."""
    cluster: str | None = None
    """The column of IDs whose rows belong together, such as patients. By default, one whose many IDs repeat."""
    clusters: Annotated[bool, Parameter(name="--clusters", negative="--no-clusters", show_default=False)] = True
    """--no-clusters takes the rows as independent, though their IDs repeat."""
    seed: int = 0
    """The seed of every random choice."""
    device: str = "auto"
    """Where the kernel matrices are computed: cpu, cuda or cuda:N. auto takes a GPU if there is one."""

    def cluster_column(self, *tables: Any) -> str | None:
        """Return the column that names the clusters: the one asked for, or one whose many IDs repeat."""
        from kernwise.stats.clusters import repeated_id

        return self.cluster or (repeated_id(tables) if self.clusters and not self.serial else None)

    def arguments(self) -> dict[str, Any]:
        chosen = {"bandwidth": self.bandwidth, "kernel": self.kernel, "serial": self.serial}
        return chosen | {"n_resamples": self.resamples, "rng": self.seed, "device": self.device}


TESTING = Testing()


def as_json(result: "Result", verdict: str, notes: list[str]) -> dict[str, Any]:
    """Return the result, with the ``notes`` on what was read before its own."""
    from kernwise.report.stats import notes_of

    return {"verdict": verdict} | asdict(result) | {"at_floor": result.at_floor, "notes": notes + notes_of(result)}
