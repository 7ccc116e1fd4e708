"""What keeps an incident from the receivers: the allowlist, and earlier dismissals of the same subject."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from detector.database import Database
from detector.incidents.allowlist import Allowlist
from detector.incidents.incident import DISMISSED, Incident, subject_of
from detector.incidents.resemblance import resembles
from detector.incidents.store import IncidentStore

_APPLIED = "allowlist applied"


def compare_with_dismissals(incidents: Collection[Incident], store: IncidentStore) -> None:
    """Note in each the stored dismissal that it repeats or, failing that, the latest one that it goes beyond."""
    stored = store.of_subjects([incident.finding for incident in incidents], [DISMISSED])
    dismissals = defaultdict(list)
    for each in sorted(stored, key=lambda each: each.finding.last, reverse=True):
        dismissals[subject_of(each.finding)].append(each)
    for incident in incidents:
        finding, others = incident.finding, dismissals[subject_of(incident.finding)]
        candidates = {each.id: each.answered_finding or each.finding for each in others if each.id != incident.id}
        incident.look_alike_of = next((name for name, seen in candidates.items() if resembles(finding, seen)), None)
        incident.earlier = None if incident.look_alike_of else next(iter(candidates), None)


def changed_by_allowlist(
    allowlist: Allowlist, store: IncidentStore, database: Database, now: float
) -> Iterator[list[Incident]]:
    """Pages of the stored incidents that entries added or removed since the last call affect. Save each in turn.

    An entry that expires leaves what it silenced as it is, until more of that traffic comes.
    """
    in_force = {entry.id: entry for entry in allowlist.entries if not entry.expired(now)}
    applied = database.setting(_APPLIED)
    if applied == sorted(in_force):
        return
    if applied is not None:
        removed = set(applied) - {entry.id for entry in allowlist.entries}
        while removed and (incidents := store.silenced_by(removed)):
            for incident in incidents:
                incident.entry_id = allowlist.covering(incident.finding, now)
            yield incidents
        for added in in_force.keys() - set(applied):
            while incidents := store.covered_by(in_force[added], unsilenced=True).incidents:
                for incident in incidents:
                    incident.entry_id = added
                yield incidents
    database.set(_APPLIED, sorted(in_force))
