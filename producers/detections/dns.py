"""What DNS queries give away: data carried in names, and a search for a server among made-up domains."""

import numpy as np

from producers.core.connections import ANSWER, NO_SUCH_NAME, QUERY
from producers.detections.detection import Detection, Facts, Signs, score_of
from producers.detections.words import counted, size, span
from producers.history.memory import LASTING, Distinct, Memory
from producers.history.names import Lookups
from producers.history.table import HOUR, key_of


class DnsTunnel(Detection):
    behaviour, technique, quiet_seconds = "DNS tunnel", "T1071.004", 6 * HOUR
    _ENOUGH_BYTES, _BYTES_OF_A_QUERY, _FEWEST_NAMES, _POPULAR = 4000, 16, 30, 5

    def __init__(self, memory: Memory) -> None:
        self._names = Distinct(memory, "names under domains", "carried", "weight", quiet=self.quiet_seconds)
        self._clients = Distinct(memory, "hosts that ask for domains", quiet=LASTING)

    def hear(self, lookups: Lookups) -> Signs | None:
        if not len(rows := _queries(lookups)):
            return None
        sources, domains, times = lookups.source[rows], lookups.domain[rows], lookups.time[rows]
        subjects = key_of(sources, domains)
        names = self._names.count(subjects, lookups.name[rows], times)
        lengths = names.new * lookups.subdomain_length[rows]
        # A content network has many names too, but they lead to addresses, and many hosts ask for them again.
        resolved = np.isin(lookups.name[rows], lookups.name[lookups.events["kind"] == ANSWER])
        weight = names.group.total("weight", (lengths + names.new * self._BYTES_OF_A_QUERY) / np.where(resolved, 4, 1))
        one_off = names.distinct >= np.maximum(self._FEWEST_NAMES, 0.45 * names.group.count)
        rare = self._clients.count(domains, sources, times).distinct < self._POPULAR
        found = one_off & rare & (weight >= self._ENOUGH_BYTES)
        evidence = found * np.minimum(2 + np.log10(np.maximum(weight, 1) / self._ENOUGH_BYTES), 3)
        facts = {"names": names.distinct, "volume": names.group.total("carried", lengths)}
        return Signs(rows, subjects, score_of(evidence), facts)

    def explain(self, facts: Facts) -> list[str]:
        names = f"{counted(facts['names'], 'different name')} under one domain in {span(facts['seconds'])}"
        return [names, "few were asked for twice", f"together they can carry {size(facts['volume'])}"]


class GeneratedNames(Detection):
    behaviour, technique, quiet_seconds = "generated names", "T1568.002", 6 * HOUR
    _ENOUGH_DOMAINS, _FADE_SECONDS = 20, 6 * HOUR

    def __init__(self, memory: Memory) -> None:
        self._asked = memory.table("domains that hosts asked for", quiet=self.quiet_seconds, limit=1 << 19)
        self._hosts = memory.table("missing domains", "new", "missing", quiet=self.quiet_seconds)

    def hear(self, lookups: Lookups) -> Signs | None:
        rows = _queries(lookups)
        missing = lookups.events["code"][rows] == NO_SUCH_NAME
        new = (
            self._asked.visit(key_of(lookups.source[rows], lookups.domain[rows], missing), lookups.time[rows]).count
            == 1
        )
        if not len(rows := rows[new]):
            return None
        host, missing = self._hosts.visit(lookups.source[rows], lookups.time[rows]), missing[new]
        lacking = host.total("missing", missing, self._FADE_SECONDS)
        # A resolver or a mail server meets many missing domains, among far more that exist.
        share = lacking / host.total("new", np.ones(len(rows)), self._FADE_SECONDS)
        scores = score_of(np.minimum(lacking / self._ENOUGH_DOMAINS, 2.5)) * (share >= 0.15) * (lacking >= 10)
        return Signs(rows[missing], lookups.source[rows[missing]], scores[missing], {"share": share[missing]})

    def explain(self, facts: Facts) -> list[str]:
        asked = f"in {span(facts['seconds'])} it asked for {counted(facts['sessions'], 'domain')} that do not exist"
        return [asked, f"that is {facts['share']:.0%} of the domains that it looked up"]


def _queries(lookups: Lookups) -> np.ndarray:
    """Not those that the Internet puts to the site's own name server."""
    asked = (lookups.events["kind"] == QUERY) & (lookups.domain != 0)
    return np.flatnonzero(asked & (lookups.from_inside | ~lookups.to_inside))
