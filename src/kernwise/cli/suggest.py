"""kernwise suggest"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kernwise.cli.options import READING, Data, Json, ModelFile, Names, Reading, load_regressor, notes_on
from kernwise.cli.output import check_outputs, note, show_json
from kernwise.cli.predictions import check_format, with_predictions, write_rows


def suggest(
    model: ModelFile,
    candidates: Data,
    /,
    *,
    n: Annotated[int, Parameter(name=("--n", "-n"))] = 10,
    minimize: Annotated[bool, Parameter(show_default=False)] = False,
    high: Names = None,
    low: Names = None,
    seed: int = 0,
    out: Path | None = None,
    json: Json = False,
    reading: Reading = READING,
) -> None:
    """Write the candidate rows most worth trying next, with their predictions.

    Parameters
    ----------
    n
        How many rows to choose.
    minimize
        Seek low values of the target, and not high ones.
    high
        Of several targets, one that should be high. Repeat it for more; a target that is not named is ignored.
    low
        Of several targets, one that should be low.
    seed
        Another seed gives other suggestions, which are as good.
    out
        The file to write: Parquet if it ends in .parquet, and otherwise CSV. By default, CSV on standard output.
    """
    if n < 1:
        raise ValueError(f"-n must be at least 1, and is {n}")
    wishes = dict.fromkeys(high or [], True) | dict.fromkeys(low or [], False)
    if both := set(high or []) & set(low or []):
        raise ValueError(f"{both.pop()!r} cannot be both --high and --low")
    if minimize and wishes:
        raise ValueError("--minimize applies to every target, so it cannot go with --high or --low")
    check_format(out)
    check_outputs([out], [model, candidates])

    import pyarrow as pa

    from kernwise.cli.examples import read_inputs
    from kernwise.tables import Table

    pool = read_inputs(candidates, reading)
    fitted = load_regressor(model)
    positions = fitted.suggest(pool, n, wishes or not minimize, seed)
    sought = wishes or dict.fromkeys(fitted.target_names_ or ["values"], not minimize)
    note(f"Seeking {' and '.join(('high ' if up else 'low ') + name for name, up in sought.items())}.")
    chosen = pool[positions]
    shown = chosen if isinstance(chosen, Table) else Table.from_arrays(["image"], [pa.array(positions)])
    table = with_predictions(shown, fitted.predict_summary(chosen))
    if out is not None or not json:
        write_rows([table], out)
    if json:
        show_json({"positions": positions.tolist(), "rows": table.to_arrow().to_pylist(), "notes": notes_on(pool)})
