"""Parquet files, folders of them, and Feather, a batch of rows at a time."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from kernwise.tables import limits
from kernwise.tables.reading.sources import Source

PARQUET, FEATHER, ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"


def parquet_batches(file: Any, whole: bool) -> Iterator[pa.Table]:
    import pyarrow.parquet

    # With a buffer, pages are read as they are needed, however large their row group is.
    with pyarrow.parquet.ParquetFile(file, buffer_size=2**16, pre_buffer=False) as parquet:
        width, rows = len(parquet.schema_arrow), parquet.metadata.num_rows
        limits.check_width(width)
        if not rows or not width:
            return
        size = sum(parquet.metadata.row_group(group).total_byte_size for group in range(parquet.num_row_groups))
        yield from (
            [parquet.read()] if whole else map(pa.table, parquet.iter_batches(limits.chunk_rows(width, size / rows)))
        )


def feather_batches(source: Source) -> Iterator[pa.Table]:
    if source.starts_with(ARROW_STREAM):
        return map(pa.table, pa.ipc.open_stream(source.file))
    file = pa.ipc.open_file(source.seekable())
    return (pa.table(file.get_batch(position)) for position in range(file.num_record_batches))


def _parts(folder: Path) -> list[Path]:
    """Return the files in the order of their numbers. Writers hide their own records behind a dot or an underscore."""
    if (folder / "_delta_log").exists():
        raise ValueError("a Delta table's folder also holds the rows that were deleted. Export the table as Parquet")
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    parts = [path for path in files if not any(name.startswith((".", "_")) for name in path.parts)]
    if not parts:
        raise ValueError("the folder holds no Parquet files")
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix()))


def folder_batches(folder: Path, whole: bool) -> Iterator[pa.Table]:
    """Yield the rows of every part, with a column of text for each key in a path such as year=2024/part-0.parquet."""
    import pyarrow.parquet

    parts, schemas = _parts(folder), []
    if whole:
        limits.check_file_size(sum((folder / part).stat().st_size for part in parts))
    for part in parts:
        try:
            schemas.append(pyarrow.parquet.read_schema(folder / part))
        except pa.ArrowInvalid as error:
            raise ValueError(f"the folder should hold only Parquet files, and {part} is none ({error})") from error
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"the folder's files do not agree on their columns ({error})") from error
    keys = [dict(unquote(name).split("=", 1) for name in part.parent.parts if "=" in name) for part in parts]
    added = list(dict.fromkeys(key for found in keys for key in found if key not in schema.names))
    for part, found in zip(parts, keys, strict=True):
        for batch in parquet_batches(folder / part, whole):
            cells = pa.concat_tables([schema.empty_table(), batch], promote_options="permissive")
            for key in added:
                value = None if found.get(key) == "__HIVE_DEFAULT_PARTITION__" else found.get(key)
                cells = cells.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(cells)))
            yield cells
