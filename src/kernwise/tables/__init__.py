"""Files and data frames to typed columns, and typed columns to numbers."""

from kernwise.tables.chunks import read_chunks
from kernwise.tables.column import Column
from kernwise.tables.encoding import Encoding
from kernwise.tables.files import as_table, read_table
from kernwise.tables.order import Timeline
from kernwise.tables.table import Table
from kernwise.tables.targets import as_keys, as_numbers, column_names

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
