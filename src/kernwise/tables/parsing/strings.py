"""Operations on Arrow arrays of strings."""

import unicodedata
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

DASHES = ("-", "--")
BLANKS = ("", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "\\n", "?", ".", *DASHES)
SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#spill!", "#calc!")
# Arrow compiles a pattern at every call, and Unicode's own class of letters would take a millisecond each time.
LETTERS = r"a-zA-Z\x{aa}-\x{10ffff}"
_LOOKALIKES = str.maketrans("−–—’", "---'")


def _beyond_ascii(text: pa.Array, change: Callable[[str], str]) -> pa.Array:
    if pc.all(is_ascii := pc.string_is_ascii(text), min_count=0).as_py():
        return text
    others = pc.invert(is_ascii)
    return pc.replace_with_mask(text, others, pa.array(map(change, text.filter(others).to_pylist()), text.type))


def normal(text: str) -> str:
    """Return one form of the characters that look alike.

    Unicode's stability policy fixes NFKC for good, and Python follows it. Arrow's own has changed between releases.
    """
    return unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)


def folded(text: str) -> str:
    """Return lower case letter by letter, whatever stands beside a Σ, and with a plain i for İ."""
    return text.replace("Σ", "σ").lower().replace("i\u0307", "i")


def tidy(cells: pa.Array) -> pa.Array:
    """Remove what a reader does not see: outer spaces, and the Unicode forms of one character."""
    return pc.utf8_trim(_beyond_ascii(cells.fill_null(""), normal), " \t\r\n\0\ufeff\u200b")


def lower(text: pa.Array) -> pa.Array:
    return _beyond_ascii(pc.ascii_lower(text), folded)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Return which strings match ``pattern`` from start to end."""
    return pc.match_substring_regex(text, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def may_hold(text: pa.Array, characters: bytes) -> bool:
    """Return False only if no string has any of these bytes. It takes far less time than a pattern."""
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
