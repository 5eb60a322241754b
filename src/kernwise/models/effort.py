"""What each ``effort`` setting spends."""

import math
from dataclasses import dataclass

from kernwise.networks import Schedule


@dataclass(frozen=True)
class Effort:
    """Training takes ``length`` · √rows steps for each of ``members`` networks of this ``width``."""

    length: float
    width: int
    members: int
    neighbors: int
    tuning_rows: int
    tuning_rounds: tuple[int, ...]
    evidence_rows: int
    polish_rows: int
    joint_steps: int

    def schedule(self, rows: int, is_image: bool, is_large: bool = False) -> Schedule:
        """A step of the paper's large network costs twenty times more, so it gets fewer and smaller ones."""
        batch = 128 if is_image or rows < 1000 else 256 if rows < 10_000 else 512 if rows < 100_000 else 1024
        steps = self.length * math.sqrt(max(rows, 1000))
        return Schedule(round(steps / 2), max(batch // 2, 128)) if is_large else Schedule(round(steps), batch)


EFFORTS = {
    "fast": Effort(3, 128, 1, 16, 1000, (12,), 384, 1000, 8),
    "balanced": Effort(10, 128, 1, 32, 1500, (12, 12), 1024, 2500, 20),
    "best": Effort(20, 192, 4, 48, 2000, (15, 15, 15), 2048, 5000, 60),
}
