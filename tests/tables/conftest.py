import pytest

from kernwise.tables import read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it as a table."""

    def save_and_read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return save_and_read


@pytest.fixture
def column(read):
    """Read a list of cells as one column of a file."""

    def read_cells(cells, name="x", separator="\t", **options):
        return read("\n".join(f"{cell}{separator}a" for cell in [name, *cells]), **options)[name]

    return read_cells
