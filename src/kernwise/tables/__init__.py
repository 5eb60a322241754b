"""Files and data frames to typed columns, and typed columns to numbers."""

from kernwise.tables.column import Column
from kernwise.tables.encoding.encoding import Encoding
from kernwise.tables.encoding.targets import as_keys, as_numbers, column_names
from kernwise.tables.inference.order import Timeline
from kernwise.tables.reading.chunks import read_chunks
from kernwise.tables.reading.files import as_table, read_table
from kernwise.tables.table import Table

__all__ = [
    "Column",
    "Encoding",
    "Table",
    "Timeline",
    "as_keys",
    "as_numbers",
    "as_table",
    "column_names",
    "read_chunks",
    "read_table",
]
