"""The largest input that is read, and how much of it is read at a time."""

MAX_COLUMNS = 25_000
MAX_CELL_BYTES = 1_000_000
MAX_LINE_BYTES = 4_000_000
MAX_FILE_BYTES = 4 * 2**30
# Text is decoded and parsed in blocks, and rows are handed on in chunks.
BLOCK_BYTES = 2 * 2**20
CHUNK_CELLS = 3_000_000
CHUNK_BYTES = 122 * 2**20
_LEAST_CHUNK_ROWS = 60


def chunk_rows(columns: int, row_bytes: float) -> int:
    return max(_LEAST_CHUNK_ROWS, min(CHUNK_CELLS // max(columns, 1), int(CHUNK_BYTES / max(row_bytes, 1))))


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"the table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(
            f"the file holds more than {MAX_FILE_BYTES >> 30} GiB, which is the limit for reading it whole. "
            "kw.read_chunks, fit, predict and evaluate read files of any size, but for workbooks"
        )
