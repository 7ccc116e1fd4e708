"""One retrain, as the trainer's process runs it: from the stored labels to what should serve."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from detector.learning.contest import Examples, judge
from detector.learning.labels import LabelStore, Window, open_database
from detector.learning.outcomes import KEPT, PROMOTED, WITHDRAWN, Contest, Result
from detector.models.decision import Decision, is_attack
from detector.models.model import Model
from detector.models.precedents import Precedents
from producers.arrays import Ints
from producers.core.batch import Batch
from producers.core.places import LINE
from producers.core.schemas.flow import FLOW
from producers.records.parse import batch_of

LABELS_FOR_PRECEDENTS = 50_000


def retrain(contest: Contest) -> Result:
    """A resolver that was fitted before a label was corrected or taken back has no place in the contest."""
    trained, serving = contest.trained, contest.serving
    with closing(open_database(contest.folder)) as database:
        store = LabelStore(database, trained.base.schema)
        revised, window = store.revised, store.window(contest.window)
        precedents = _precedents(trained, store.newest(LABELS_FOR_PRECEDENTS)) if trained.base.schema is FLOW else None
    if outdated := 0 < contest.serving_saw < revised:
        contest = replace(contest, serving=trained, serving_saw=0)
    result = judge(contest, _examples(trained, window))
    evidence = result.evidence | {"labelled_hosts": len(precedents.sources) if precedents else 0}
    if result.lessons:
        saw = max(revised, *window.sequences) if result.outcome == PROMOTED else 0
        return Result(result.outcome, replace(result.lessons, precedents=precedents), evidence | {"sequence": saw})
    if not outdated and precedents == serving.precedents:
        return Result(KEPT, None, evidence)
    outcome, why = PROMOTED, f"labels decide the look-alikes of {evidence['labelled_hosts']} of the hosts"
    if outdated or not precedents:
        outcome, why = WITHDRAWN, "labels that the serving generation had learned were corrected or taken back"
    unchanged = {"why": why, "sequence": contest.serving_saw, "challenger": None, "scope": None}
    return Result(outcome, replace(contest.serving.lessons, precedents=precedents), evidence | unchanged)


def _sessions(model: Model, window: Window) -> tuple[Batch, Ints]:
    """The sessions that the model can read, and their places in the window."""
    batch = batch_of(model.base.schema, window.sessions)
    return batch, batch.places.table[:, LINE] - 1


def _examples(model: Model, window: Window) -> Examples:
    """A benign label on a flow that is an alarm is left out. It says that one host is harmless, not that scans are."""
    base, (batch, rows) = model.base, _sessions(model, window)
    opinions, labels = base.consider(base.encoder.encode(batch)), np.array(window.labels, np.int64)[rows]
    general = np.ones(len(batch), bool)
    if base.schema is FLOW:
        general = (labels == 1) | ~(is_attack(opinions.score) | is_attack(batch.number("finding_score")))
    columns = (np.array(column)[rows[general]] for column in (window.probabilities, window.sequences))
    return Examples(opinions.take(general), labels[general], *columns)


def _precedents(trained: Model, labelled: Window) -> Precedents | None:
    batch, rows = _sessions(trained, labelled)
    if not len(batch):
        return None
    worst = np.maximum(trained.score(batch).final, np.array(labelled.scores)[rows])
    sensors, verdicts = [labelled.sensors[row] for row in rows], Decision(trained.base.threshold).verdicts(worst)
    return Precedents.of(batch, sensors, np.array(labelled.labels)[rows], verdicts)
