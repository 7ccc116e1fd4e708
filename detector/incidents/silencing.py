"""What keeps an incident from the receivers: the allowlist, and earlier dismissals of the same subject."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from detector.database import Database
from detector.incidents.allowlist import Allowlist
from detector.incidents.incident import DISMISSED, Incident
from detector.incidents.resemblance import resembles
from detector.incidents.store import IncidentStore

_APPLIED = "allowlist applied"


def compare_with_dismissals(incidents: Collection[Incident], store: IncidentStore) -> None:
    """Note in each the stored dismissal that it repeats or, failing that, the latest one that it goes beyond."""
    dismissals = defaultdict(list)
    for each in store.of_subjects([incident.finding for incident in incidents], [DISMISSED]):
        dismissals[each.finding.behaviour, each.finding.subject].append(each)
    for incident in incidents:
        finding = incident.finding
        candidates = {
            each.id: each.answered_finding
            for each in sorted(dismissals[finding.behaviour, finding.subject], key=lambda each: -each.finding.last)
            # An incident from before sensors had names stands for any sensor.
            if each.id != incident.id and each.answered_finding and each.finding.sensor in ("", finding.sensor)
        }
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
