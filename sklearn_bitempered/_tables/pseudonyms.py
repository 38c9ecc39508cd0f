"""Name rare levels and words by a digest, since one may be an e-mail address or a card number."""

import re
from collections.abc import Callable, Mapping
from hashlib import blake2b

# A level or a word is frequent, and keeps its name, if it has this many rows.
MIN_ROWS = 5


def pseudonym(text: str) -> str:
    """Stored encoders hold these, so they must never change."""
    return "#" + blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()


def is_pseudonym(name: str) -> bool:
    return bool(re.fullmatch("#[0-9a-f]{16}", name))


def stored_name(term: str, n_rows: int) -> str:
    return term if n_rows >= MIN_ROWS else pseudonym(term)


def finder(positions: Mapping[str, int]) -> Callable[[str], int | None]:
    """Return a function that finds a term's position under its own name or its pseudonym."""

    def find(term: str) -> int | None:
        position = positions.get(term)
        return positions.get(pseudonym(term)) if position is None else position

    return find
