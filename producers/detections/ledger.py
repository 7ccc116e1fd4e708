"""Collecting one detection's signs into cases. A batch costs a few array operations, however many cases are open."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np

from producers.arrays import Array, Floats, Hashes, Ints
from producers.detections.case import SIGN, Case
from producers.detections.detection import Detection, Signs
from producers.history.memory import Memory
from producers.history.table import as_bytes, key_of

MAX_CASES = 20_000
"""For each detection. Past it, those with the lowest scores are forgotten."""

_EARLY_SIGNS = 1 << 16
_PENDING_SIGNS = 1 << 19
_PIECES = 64
_LATE_SECONDS = 600
_MOMENT = np.dtype([("subject", "<u8"), ("end", "<f8")])


class _Pending(NamedTuple):
    signs: Array
    scores: Floats
    facts: dict[str, Array]


class Ledger:
    def __init__(self, detection: Detection, memory: Memory, least_score: float) -> None:
        """A case opens at `least_score`, though it claims sessions only from the detection's `opens_at`."""
        self.detection, self._least_score = detection, min(least_score, detection.opens_at)
        self._name = f"{detection.behaviour} cases"
        self._subjects = memory.table(self._name, "high", "opened", "score", quiet=detection.quiet_seconds)
        saved = memory.keep(self._name, self._saved)
        self.cases = msgspec.msgpack.decode(saved["cases"].tobytes(), type=dict[int, Case]) if saved else {}
        self._early = deque([saved["early"]] if saved else [])
        """The latest signs that belong to no case yet."""
        self._pending: list[_Pending] = []
        self._changed = dict.fromkeys(self.cases)
        self._pending_count = 0
        self.has_opened = False
        """Whether a case has opened since `take_changed`."""

    def add(self, signs: Signs, details: Array) -> tuple[Ints, Hashes]:
        """`details` has a `SIGN` for each of the signs. Returns the rows that open cases claim, and those cases."""
        details["subject"], high = signs.subjects, signs.scores >= self._least_score
        watched = self._subjects.find(signs.subjects) >= 0
        if (unknown := high & ~watched).any():
            watched |= np.isin(signs.subjects, signs.subjects[unknown])
        if not len(some := np.flatnonzero(watched)):
            self._hold_early(details)
            return some, np.empty(0, np.uint64)

        visit = self._subjects.visit(signs.subjects[some], details["end"][some])
        opening = high[some] & (visit.total("high", high[some]) == 1)
        opened = visit.peak("opened", opening * (details["start"][some] + 1))
        claiming = visit.peak("score", signs.scores[some]) >= self.detection.opens_at
        details["case"][some] = cases = key_of(signs.subjects[some], opened * 1000) * (opened > 0)
        belonging = some[opened > 0]
        self._hold_early(details.compress(details["case"] == 0))
        if opening.any():
            self._take_in_early(details[some[opening]])
        self._defer(details.take(belonging), signs.scores[belonging], {k: v[belonging] for k, v in signs.facts.items()})
        return signs.rows[some[claiming]], cases[claiming]

    def take_changed(self, now: float) -> list[tuple[int, Case]]:
        """The cases that have grown since the last call. Those that have ended by `now` are then forgotten."""
        self._count_pending()
        changed, self._changed, self.has_opened = [(key, self.cases[key]) for key in self._changed], {}, False
        lasting = [key for key, case in self.cases.items() if case.last >= now - 2 * self.detection.quiet_seconds]
        if len(lasting) > MAX_CASES:
            lasting = sorted(lasting, key=lambda key: self.cases[key].score)[-MAX_CASES:]
        self.cases = {key: self.cases[key] for key in lasting}
        return changed

    def _hold_early(self, signs: Array) -> None:
        if len(signs):
            self._early.append(signs)
        if len(self._early) > _PIECES:
            recent = [self._early.pop() for _ in range(_PIECES // 2)]
            self._early.append(_joined(recent[::-1]))
        while len(self._early) > 1 and sum(map(len, self._early)) - len(self._early[0]) >= _EARLY_SIGNS:
            self._early.popleft()

    def _take_in_early(self, openings: Array) -> None:
        self.has_opened = True
        early = _joined(self._early)
        rows = np.flatnonzero(np.isin(early["subject"], openings["subject"]))
        # A subject may open again and again in one batch. A sign belongs to the next opening, if there is one.
        openings = openings[np.lexsort((openings["end"], openings["subject"]))]
        moments = np.empty(len(rows), _MOMENT)
        moments["subject"], moments["end"] = early["subject"][rows], early["end"][rows] - _LATE_SECONDS
        places = np.searchsorted(openings[["subject", "end"]].astype(_MOMENT), moments).clip(max=len(openings) - 1)
        taken = (openings["subject"][places] == moments["subject"]) & (openings["end"][places] >= moments["end"])
        left = np.delete(as_bytes(early), rows[taken])[-_EARLY_SIGNS:].view(SIGN)
        signs, self._early = early.take(rows[taken]), deque([left])
        signs["case"] = openings["case"][places[taken]]
        self._defer(signs, np.full(len(signs), -1.0), {})

    def _defer(self, signs: Array, scores: Floats, facts: dict[str, Array]) -> None:
        if len(signs):
            self._pending.append(_Pending(signs, scores, facts))
            self._pending_count += len(signs)
        if self._pending_count >= _PENDING_SIGNS:
            self._count_pending()

    def _count_pending(self) -> None:
        pending, self._pending, self._pending_count = self._pending, [], 0
        if not pending:
            return
        signs, scores = _joined(each.signs for each in pending), np.concatenate([each.scores for each in pending])
        piece_starts = np.cumsum([0, *(len(each.signs) for each in pending)])
        order = np.argsort(signs["case"], kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(signs["case"][order])) + 1):
            key, own = int(signs["case"][rows[0]]), signs.take(rows)
            if not (case := self.cases.get(key)):
                own = self._since_last_pause(own, scores[rows] >= 0)
                case = self.cases[key] = Case(int(own["subject"][0]), float(own["start"][0]), float(own["end"][0]))
            case.add(own)
            self._changed[key] = None
            revises = self.detection.revises
            if len(telling := rows[scores[rows] >= (0 if revises else max(case.score, scores[rows].max()) - 0.1)]):
                case.score = float(scores[telling[-1]] if revises else max(case.score, scores[telling].max()))
                piece = int(np.searchsorted(piece_starts, telling[-1], "right")) - 1
                at = telling[-1] - piece_starts[piece]
                case.facts = {name: float(column[at]) for name, column in pending[piece].facts.items()}

    def _since_last_pause(self, signs: Array, since_opening: Array) -> Array:
        """Early signs that a long pause parts from the opening are not of this case."""
        if not since_opening.any():
            return signs
        ends = np.sort(signs["end"])
        ends = ends[ends <= signs["end"][since_opening].min()]
        pauses = np.flatnonzero(np.diff(ends) > self.detection.quiet_seconds)
        return signs[signs["end"] > ends[pauses[-1]]] if len(pauses) else signs

    def _saved(self) -> dict[str, Array]:
        self._count_pending()
        return {"cases": np.frombuffer(msgspec.msgpack.encode(self.cases), np.uint8), "early": _joined(self._early)}


def _joined(pieces: Iterable[Array]) -> Array:
    return np.concatenate(list(map(as_bytes, [np.empty(0, SIGN), *pieces]))).view(SIGN)
