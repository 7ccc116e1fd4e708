"""A person's answer to an incident, and the labels that follow from it."""

from typing import NamedTuple

from detector.incidents.incident import Answer, Incident
from detector.incidents.tracker import Incidents
from detector.learning.labels import CLASSES, Label
from detector.learning.learner import Learner

_TEACHES = {"attack": "malicious", "false-alarm": "benign"}
"""An expected scan is still a scan, so "expected" teaches nothing."""


class Outcome(NamedTuple):
    incident: Incident
    labelled: int
    """How many samples the answer has labelled."""
    unlabelled: int
    """How many labels of the answer before it were taken back."""


def give_answer(incidents: Incidents, learner: Learner, incident_id: str, answer: Answer | None, now: float) -> Outcome:
    """Replace the incident's answer, or reverse it with None. Hold the hub's lock. Raises `UnknownIncidentError`.

    A label that someone gave a sample separately is neither overwritten nor taken back. The incident is saved between
    taking the old labels back and giving the new, so a crash leaves no label that reversing the answer would miss.
    """
    incident = incidents.store.get(incident_id)
    if answer == incident.answer:
        return Outcome(incident, len(incident.labelled), 0)
    held = learner.labels.labels_of(incident.labelled)
    taken_back = [name for name, label in held.items() if CLASSES[label] == _TEACHES.get(incident.answer or "")]
    for session_id in taken_back:
        learner.receive_label(Label(session_id, None), now)

    samples = incidents.store.samples.of(incident_id) if answer in _TEACHES else []
    held, schema = learner.labels.labels_of([verdict["id"] for verdict in samples]), learner.serving.base.schema
    messages = [verdict | {"label": _TEACHES[answer]} for verdict in samples if answer and verdict["id"] not in held]
    labels = [Label.from_message(message, schema) for message in messages]
    incident = incidents.answer(incident_id, answer, [label.id for label in labels], now)
    for label in labels:
        learner.receive_label(label, now)
    return Outcome(incident, len(labels), len(taken_back))
