"""Contact with an address or a domain on one of the user's threat lists."""

import numpy as np

from producers.core.connections import ALERT, ANSWER
from producers.detections.detection import HIGH, LOW, Detection, Facts, Signs
from producers.detections.intel import Intel
from producers.detections.words import counted, span
from producers.history.names import Lookups, Names
from producers.history.table import DAY, key_of
from producers.history.traffic import Traffic


class ListedContact(Detection):
    """Listed hosts try every server on the Internet, so their visits are one low finding for each that answers."""

    behaviour, technique, opens_at, quiet_seconds = "listed contact", "T1071", LOW, DAY
    least_verdict_score = 0.7

    def __init__(self, intel: Intel, names: Names) -> None:
        self._intel, self._names = intel, names

    def examine(self, traffic: Traffic) -> Signs | None:
        if not self._intel:
            return None
        self._intel.refresh()
        now, networks, names = traffic.now, self._intel.networks, traffic.past.name
        # Lists of bad networks often hold the private ranges too, since those should not come from outside.
        called = networks.hold(now.table["destination"]) & ~now.to_inside & (now.answered | now.failed | now.tcp)
        listed = [
            key for key in np.unique(names[names != 0]).tolist() if self._intel.lists(self._names.text(key) or "")
        ]
        called |= np.isin(names, np.array(listed, np.uint64))
        visited = networks.hold(now.table["source"]) & ~now.from_inside & now.served & ~called
        rows = traffic.rows(called | visited)
        subjects = np.where(called[rows], now.source[rows], key_of(now.destination[rows]))
        return Signs(rows, subjects, np.where(called[rows], HIGH + 0.15, LOW), {"inbound": visited[rows]})

    def hear(self, lookups: Lookups) -> Signs | None:
        if not self._intel:
            return None
        self._intel.refresh()
        listed = np.array([self._intel.lists(text) for text in lookups.texts])[lookups.events["text"]]
        rows = np.flatnonzero(listed & ~np.isin(lookups.events["kind"], (ANSWER, ALERT)))
        return Signs(rows, lookups.source[rows], np.full(len(rows), HIGH + 0.15), {"inbound": np.zeros(len(rows))})

    def explain(self, facts: Facts) -> list[str]:
        contacts = f"{counted(facts['sessions'], 'time')} in {span(facts['seconds'])}"
        what = "addresses on a threat list were served" if facts["inbound"] else "it called an entry of a threat list"
        return [f"{what}, {contacts}"]
