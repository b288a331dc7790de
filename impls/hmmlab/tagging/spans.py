"""Tags that mark spans: BIO, BIOES, BILOU and BMES."""

import functools
import re
from collections.abc import Sequence

import numpy as np

from hmmlab.arrays import Floats, Mask

_TAG = re.compile(r"([BIMELSU])(?:[-_](.+))?|(.+)[-_]([BIMELSU])", re.IGNORECASE)
_PLACES = {"M": "I", "L": "E", "U": "S"}
SLIPS = 0.1
"""Training data that break the scheme more often than this, per span, follow another one, such as IOB1."""


@functools.lru_cache(4096)
def parts(tag: str) -> tuple[str, str]:
    """The place in a span (B, I, E, S, or O outside any) and the span's kind."""
    match = _TAG.fullmatch(tag)
    if match is None:
        return "O", ""
    place = (match[1] or match[4]).upper()
    return _PLACES.get(place, place), match[2] or match[3] or ""


def marks_spans(tags: Sequence[str]) -> bool:
    """Parts of speech such as S, E and NOUN-M also look like places, so other tags beside them speak against it."""
    others = [tag for tag in tags if parts(tag)[0] == "O" and tag.upper() != "O"]
    kinds = {parts(tag)[1] for tag in tags if parts(tag)[0] in ("B" if others else "BI")}
    return any(kinds) if others else bool(kinds)


def allowed_moves(tags: Sequence[str], counts: Floats) -> Mask:
    """Which tag may follow which, given how often it did. The border between sentences comes last."""
    if not marks_spans(tags):
        return np.ones(counts.shape, bool)
    place, kind = (np.array(column) for column in zip(*map(parts, tags), ("O", "")))
    same, unfinished, going_on = kind[:, None] == kind, np.isin(place, ["B", "I"]), np.isin(place, ["I", "E"])
    must_go_on = unfinished & np.isin(kind, kind[place == "E"])
    valid = np.where(going_on, unfinished[:, None] & same, ~must_go_on[:, None])
    if counts[~valid].sum() <= SLIPS * counts[:, np.isin(place, ["B", "S"])].sum():
        return valid
    pattern = np.char.add(np.char.add(place[:, None], place), np.where(same, "=", ""))
    return np.isin(pattern, pattern[counts > 0])


def spans(tags: Sequence[str]) -> list[tuple[int, int, str]]:
    """(first, stop, kind) of each span. As in the CoNLL evaluation, a stray I or E begins one."""
    found: list[tuple[int, int, str]] = []
    unfinished = False
    for n, (place, kind) in enumerate(map(parts, tags)):
        if unfinished and place in "IE" and kind == found[-1][2]:
            found[-1] = found[-1][0], n + 1, kind
        elif place != "O":
            found.append((n, n + 1, kind))
        unfinished = place in "BI"
    return found
