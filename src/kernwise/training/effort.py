"""What each ``effort`` setting spends."""

import math
from dataclasses import dataclass

from kernwise.networks import Schedule


@dataclass(frozen=True)
class Effort:
    """The budget of each stage of a fit.

    Attributes
    ----------
    length, members
        Training takes the steps of ``members`` networks, each ``length`` times the usual.
    neighbors, tuning_rows, tuning_rounds
        The GP on a network: its neighbours, the held-out rows that tune it, and each round's steps and neighbours.
    evidence_rows, polish_rows
        The rows whose exact likelihood a plain GP learns from: as the deep model's rival, and on its own.
    joint_steps
        The published method's steps on the network and the kernel together.
    """

    length: float
    members: int
    neighbors: int
    tuning_rows: int
    tuning_rounds: tuple[tuple[int, int], ...]
    evidence_rows: int
    polish_rows: int
    joint_steps: int

    def schedule(self, rows: int, is_image: bool, is_large: bool = False) -> Schedule:
        """A small network's step costs mostly overhead, so its batch grows with the rows. Others' steps do."""
        if is_image or is_large:
            steps = (5 if is_large else 10) * self.length * math.sqrt(rows)
            return Schedule(max(round(steps), 150), 128 if is_image or rows < 10_000 else 256)
        batch = min(max(rows // 20, 128 if rows < 1000 else 256), 4096)
        return Schedule(round(68 * self.length * max(rows, 500) ** 0.25), batch)


EFFORTS = {
    "fast": Effort(0.35, 1, 16, 1000, ((12, 12),), 384, 1000, 8),
    "balanced": Effort(1, 1, 32, 1500, ((14, 12), (8, 24)), 1024, 2500, 20),
    "best": Effort(2, 3, 48, 2000, ((20, 16), (15, 32)), 2048, 5000, 60),
}
