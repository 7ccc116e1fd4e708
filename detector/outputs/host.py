"""What one address did, according to the verdicts in an output folder."""

from dataclasses import dataclass
from datetime import UTC, datetime
from ipaddress import ip_network
from pathlib import Path
from typing import Any

import orjson

_STEPS = (1, 10, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86400, 7 * 86400, 30 * 86400, 365 * 86400)
_MOST_STEPS = 120
_MOST_PORTS = 5


@dataclass(frozen=True)
class Interval:
    start: float
    benign: int
    ambiguous: int
    malicious: int


@dataclass(frozen=True)
class Peer:
    address: str
    sessions: int
    outbound: int
    """Those of the sessions that the host opened."""
    malicious: int
    ports: list[int]
    """The commonest destination ports."""
    first: float | None
    last: float | None


@dataclass(frozen=True)
class HostActivity:
    """Times are in epoch seconds."""

    sessions: int
    step: int
    """The seconds that each interval of the timeline spans."""
    timeline: list[Interval]
    """Oldest first, without the intervals in which nothing happened."""
    peer_count: int
    peers: list[Peer]
    """Those with the most malicious sessions first, and then the busiest."""
    latest: list[dict[str, Any]]
    """Whole verdicts, newest first."""


def host_activity(out: Path, address: str, since: float | None = None, limit: int = 50) -> HostActivity:
    """Blocks while it reads the files. Raises `ValueError` for a bad address and `InputError` for a bad folder."""
    from detector.outputs.columns import address_of, key_of  # DuckDB is slow to import
    from detector.outputs.search import Query, reading

    network = ip_network(address)
    query = Query((network,), since=None if since is None else datetime.fromtimestamp(since, UTC))
    with reading(out, query) as matches:
        sessions = """SELECT time, epoch(time) AS seconds, verdict, destination_port AS port,
            source_ip = $host AS opened, CASE WHEN opened THEN destination_ip ELSE source_ip END AS peer FROM matches"""
        matches(sessions, before="CREATE TABLE sessions AS ", host=key_of(network[0]))

        def rows(sql: str, *values: object) -> list[Any]:
            return matches.database.execute(sql, values).fetchall()

        totals = "SELECT count(*), count(DISTINCT peer), coalesce(max(seconds) - min(seconds), 0) FROM sessions"
        ((count, peer_count, span),) = rows(totals)
        step = next((step for step in _STEPS if span <= step * _MOST_STEPS), _STEPS[-1])
        timeline = rows(
            """SELECT floor(seconds / $1) * $1 AS start, count_if(verdict = 'benign'), count_if(verdict = 'ambiguous'),
            count_if(verdict = 'malicious') FROM sessions WHERE time IS NOT NULL GROUP BY start ORDER BY start""",
            step,
        )
        peers = rows(
            f"""SELECT peer, count(*) AS total, count(*) FILTER (opened), count_if(verdict = 'malicious') AS malicious,
            coalesce(approx_top_k(port, {_MOST_PORTS}), []), min(seconds), max(seconds)
            FROM sessions WHERE peer IS NOT NULL GROUP BY peer ORDER BY malicious DESC, total DESC, peer LIMIT ?""",
            limit,
        )
        # Knowing when the latest began, the second reading skips every archived file that is older.
        ((recent,),) = rows("SELECT min(time) FROM (SELECT time FROM sessions ORDER BY time DESC LIMIT ?)", limit)
        newest = "SELECT line FROM matches WHERE time >= $recent OR $recent IS NULL ORDER BY time DESC LIMIT $most"
        latest = [orjson.loads(line) for (line,) in matches(newest, recent=recent, most=limit).fetchall()]
    return HostActivity(
        count,
        step,
        [Interval(*row) for row in timeline],
        peer_count,
        [Peer(address_of(key), *rest) for key, *rest in peers],
        latest,
    )
