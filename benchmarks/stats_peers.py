"""Other libraries' tests, each as a function from (x, y) to whether it rejects at level 0.05.

The slow ones are remembered by draw in the system's temporary folder, since their verdicts do not change.
"""

import tempfile
from pathlib import Path

import numpy as np
from joblib import Memory

remembered = Memory(Path(tempfile.gettempdir()) / "kernwise-benchmarks", verbose=0).cache


@remembered
def fuse(x: np.ndarray, y: np.ndarray) -> bool:
    import kt

    return bool(kt.two_sample(x, y, "mmdfuse", number_permutations=299).reject)


@remembered
def mmdagg(x: np.ndarray, y: np.ndarray) -> bool:
    import kt

    return bool(kt.two_sample(x, y, "mmdagg", B1=999, B2=499).reject)


@remembered
def hsicagg(x: np.ndarray, y: np.ndarray) -> bool:
    import kt

    return bool(kt.independence(x, y).reject)


@remembered
def hyppo_hsic(x: np.ndarray, y: np.ndarray) -> bool:
    from hyppo.independence import Hsic

    return bool(Hsic().test(x, y).pvalue <= 0.05)
