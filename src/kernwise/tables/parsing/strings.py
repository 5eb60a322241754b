"""Operations on Arrow arrays of strings."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BLANKS = ("", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "\\n", "?", "-", "--", ".")
SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")


def tidy(cells: pa.Array) -> pa.Array:
    """Remove what a reader does not see: outer spaces, and the Unicode forms of one character."""
    cells = cells.fill_null("")
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), "[−–—]", "-")
        cells = pc.replace_substring(cells, "’", "'")
    return pc.utf8_trim(cells, " \t\r\n\0\ufeff\u200b")


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Return which strings match ``pattern`` from start to end."""
    return pc.match_substring_regex(text, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def may_hold(text: pa.Array, characters: bytes) -> bool:
    """Return False only if no string has any of these ASCII characters. It takes far less time than a pattern."""
    content = text.buffers()[2]
    data = b"" if content is None else content.to_pybytes()
    return any(character in data for character in characters)


def among(text: pa.Array, words: tuple[str, ...]) -> np.ndarray:
    return pc.is_in(text, pa.array(words, text.type)).to_numpy(zero_copy_only=False)


def is_blank(lower: pa.Array) -> np.ndarray:
    return among(lower, BLANKS + SPREADSHEET_ERRORS)


def floats(text: pa.Array, valid: np.ndarray) -> np.ndarray:
    """Convert the strings marked ``valid``, and give NaN for the rest."""
    return pc.if_else(valid, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
