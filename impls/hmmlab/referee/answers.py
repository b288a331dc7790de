"""The cases as a file of requests, and a file of replies to them as a backend."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from xopen import xopen

from hmmlab.errors import HMMError, MissingBackendError
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee import protocol
from hmmlab.referee.cases import Case
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.declaration import SINGLE, Declaration, Scope
from hmmlab.referee.families import FAMILIES
from hmmlab.referee.judging import Malformed
from hmmlab.referee.outside import Submission


def requests(scope: Scope, seed: int) -> Iterator[str]:
    """The lines that a program would read, for every function and with the tables of log densities."""
    for case in scope.cases(seed):
        for name, function in _identifiers(case, seed).items():
            yield protocol.line({"id": name} | protocol.question(function, case.model, case.data, tables=True))


class Answers(Submission):
    """What a program wrote when it read the `requests` of `seed`. A question that it left out is "missing"."""

    def __init__(self, path: str | os.PathLike[str], seed: int = 0, **options: Any) -> None:
        super().__init__(Path(path).name, **options)
        try:
            self._speaker, replies = _read(path)
            _require_known(replies, seed)
        except HMMError as error:
            raise HMMError(f"{path}: {error}") from None
        self._replies = {(name.split("/")[0], name.split("/")[-1]): reply for name, (_, reply) in replies.items()}

    def declared(self) -> Declaration:
        return self._speaker.declaration

    def call(self, function: str, model: HMM, data: Sequences) -> Any:
        if (reply := self._replies.get((function, _digest(model, data)))) is None:
            raise MissingBackendError(
                "the file holds no answer; export with the --family, --end and --missing that it declares"
            )
        return self._speaker.answer(reply, function, model, data)


Replies = dict[str, tuple[int, protocol.Message]]
"""By id, with the number of the line."""


def _read(path: str | os.PathLike[str]) -> tuple[protocol.Speaker, Replies]:
    speaker, number = None, 0
    replies: Replies = {}
    try:
        with xopen(path, encoding="utf-8-sig", errors="replace", threads=0) as file:
            for number, text in enumerate(file, 1):
                if speaker is None and (message := protocol.found(protocol.DECLARING, text)):
                    speaker = protocol.Speaker(message)
                elif reply := protocol.found(protocol.REPLYING, text):
                    if (name := protocol.identifier(reply)) in replies:
                        raise HMMError(f"it repeats the id of line {replies[name][0]}")
                    replies[name] = number, reply
    except Malformed as error:
        raise HMMError(f"line {number}: the program {error}") from None
    except (HMMError, EOFError) as error:
        raise HMMError(f"line {number}: {error}") from None
    if speaker is None:
        raise HMMError(
            'it must be UTF-8 text with one message a line, the first as in {"protocol": 1, "functions": [...]}'
        )
    return speaker, replies


def _require_known(replies: Replies, seed: int) -> None:
    families = {part for name in replies for part in name.split("/")[1:2]} & FAMILIES.keys()
    known = {name for family in families for case in catalogue(family, seed=seed) for name in _identifiers(case, seed)}
    for name, (number, _) in replies.items():
        if name not in known:
            raise HMMError(
                f"line {number}: the id {name!r} belongs to no case of seed {seed}. Pass the --seed of the export, "
                "or export again with this version of hmmlab"
            )


def _identifiers(case: Case, seed: int) -> dict[str, str]:
    """The function of each request on a case, by its id."""
    digest = _digest(case.model, case.data)
    return {f"{SINGLE[name]}/{case.name}/seed-{seed}/{digest}": SINGLE[name] for name in case.kind.quantities}


def _digest(model: HMM, data: Sequences) -> str:
    text = protocol.line(protocol.question("", model, data, tables=False))
    return hashlib.sha256(text.encode()).hexdigest()[:12]
