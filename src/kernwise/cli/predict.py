"""kernwise predict"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from kernwise.cli.options import READING, Data, ModelFile, Reading, load_regressor
from kernwise.cli.output import check_outputs
from kernwise.cli.predictions import check_format, note_outside, with_predictions, write_rows

if TYPE_CHECKING:
    from kernwise.tables import Table


def predict(
    model: ModelFile, data: Data, /, *, out: Path | None = None, level: float = 0.95, reading: Reading = READING
) -> None:
    """Write the input rows, with mean, std, lower, upper and outside added.

    Parameters
    ----------
    out
        The file to write: Parquet if it ends in .parquet, and otherwise CSV. By default, CSV on standard output.
    level
        The probability that an actual value lies between lower and upper.
    """
    if not 0 < level < 1:
        raise ValueError(f"--level must lie between 0 and 1, as 0.95 does, and is {level:g}")
    check_format(out)
    check_outputs([out], [model, data])

    from kernwise.cli.examples import input_chunks

    # A fault in the file's first rows shows before the model is loaded.
    chunks = input_chunks(data, reading)
    chunks = itertools.chain([next(chunks)], chunks)
    fitted = load_regressor(model)

    def predicted() -> Iterator["Table"]:
        rows = outside = 0
        for inputs in chunks:
            summary = fitted.predict_summary(inputs, level)
            rows, outside = rows + len(inputs), outside + int(summary.outside.sum())
            yield with_predictions(inputs, summary)
        note_outside(outside, rows)

    write_rows(predicted(), out)
