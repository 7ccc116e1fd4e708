"""What keeps an incident from the receivers: the allowlist, and earlier dismissals of the same subject."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from detector.database import Database
from detector.incidents.allowlist import Allowlist
from detector.incidents.incident import CLOSED, DISMISSED, OPEN, SILENCED, Incident, subject_of
from detector.incidents.resemblance import resembles
from detector.incidents.store import MAX_PAGE, Filter, IncidentStore
from producers.core.notices import Finding

_APPLIED = "allowlist applied"


def compare_with_dismissals(incidents: Collection[Incident], store: IncidentStore) -> None:
    """Note in each the stored dismissal that it repeats or, failing that, the latest one that it goes beyond."""
    forms = {incident.id: (incident.finding, _by_address(incident.finding)) for incident in incidents}
    stored = store.of_subjects([form for both in forms.values() for form in both], [DISMISSED])
    dismissals = defaultdict(list)
    for each in sorted(stored, key=lambda each: each.finding.last, reverse=True):
        dismissals[subject_of(each.finding)].append(each)
    for incident in incidents:
        finding = incident.finding
        others = [each for form in forms[incident.id] for each in dismissals[subject_of(form)]]
        candidates = {each.id: each.answered_finding or each.finding for each in others if each.id != incident.id}
        incident.look_alike_of = next((name for name, seen in candidates.items() if resembles(finding, seen)), None)
        incident.earlier = None if incident.look_alike_of else next(iter(candidates), None)


def within_reach_of(answered: Incident, store: IncidentStore) -> list[Incident]:
    """The other incidents that a dismissal of this one could keep quiet."""
    finding = answered.finding
    found = store.of_subjects([finding], (OPEN, CLOSED, SILENCED))
    if not finding.sensor:
        found += store.page(Filter(behaviour=finding.behaviour, address=finding.subject), limit=MAX_PAGE).incidents
    return list({each.id: each for each in found if each.id != answered.id and not each.dismissed}.values())


def _by_address(finding: Finding) -> Finding:
    """The finding as format 1 stored it: with no sensor, and with its source or else its target as its subject."""
    return replace(finding, sensor="", subject=finding.host or finding.destinations.busiest or finding.subject)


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
