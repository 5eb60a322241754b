"""What a column's name says of its meaning. A name only confirms what the cells allow."""

from kernwise.tables.names import words

CALENDAR_WORDS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
TIME_WORDS = frozenset((*CALENDAR_WORDS, "date", "datetime", "time", "timestamp", "t", "period", "step"))
_ID_WORDS = frozenset(("id", "pid", "uid", "uuid", "guid"))
_SUBJECT_WORDS = frozenset(("subject", "patient", "participant", "user", "customer"))
_CODE_WORDS = frozenset(("code", "hash", "invoice", "ip", "isbn", "key", "no", "nr", "number", "phone", "ref", "sku"))
_COUNTER_WORDS = frozenset(("index", "idx", "order", "row", "rowid", "rownames", "unnamed", "0"))
_POSTAL_WORDS = frozenset(("zip", "zipcode", "postcode", "postalcode", "plz", "fips"))
# After one of these, the last word is not what the column holds: sales to date, income by zip.
_PREPOSITIONS = frozenset(("to", "at", "on", "by", "per", "in", "of", "since", "until", "before", "after"))


def _subject(name: str) -> list[str]:
    """Return the words that say what the column holds: "date" in "date of birth", and "sales" in "sales to date"."""
    found = words(name)
    return found[: next((position for position, word in enumerate(found) if word in _PREPOSITIONS and position), None)]


def names_an_id(name: str) -> bool:
    found = _subject(name)
    # Before a unit, as in "ID (mm)", it is a diameter or a current.
    return bool(found) and (found[-1] in _ID_WORDS or (found[0] == "id" and (len(found[-1]) > 2 or found[-1] == "no")))


def names_a_subject(name: str) -> bool:
    """Return whether the name suits the ID of whoever or whatever a row was measured on."""
    return names_an_id(name) or (len(found := words(name)) == 1 and found[0] in _SUBJECT_WORDS)


def names_a_code(name: str) -> bool:
    """Return whether the name suits an ID, although numbers under it may measure something, as a Mach number does."""
    return names_an_id(name) or bool(_CODE_WORDS.intersection(_subject(name)[-1:]))


def names_the_row(name: str) -> bool:
    found = [word for word in words(name) if word not in ("number", "no")]
    return name == "#" or (bool(found) and _COUNTER_WORDS.issuperset(found))


def names_a_serial_number(name: str) -> bool:
    return words(name)[-1:] in (["no"], ["nr"], ["key"])


def names_a_postcode(name: str, alone: bool = False) -> bool:
    """Return whether the name ends in a word for a postcode, or is that word ``alone``."""
    found = _subject(name)
    return bool(_POSTAL_WORDS.intersection(["".join(found)] if alone else [*found[-1:], "".join(found[-2:])]))


def names_a_date(name: str) -> bool:
    return _subject(name)[-1:] == ["date"]
