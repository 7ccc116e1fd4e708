"""A few verdicts for each incident: what a person looks at, and what an answer labels."""

from collections.abc import Iterable
from typing import Any

import orjson

from detector.database import Database
from detector.incidents.tables import AMONG, as_json, insert

Verdict = dict[str, Any]

_LATEST_KEPT = 4
_ORPHAN_SECONDS = 3600


class SampleStore:
    """It keeps each incident's first sample and its latest few. They may arrive before their finding does."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, samples: Iterable[tuple[str, str]], now: float) -> None:
        """Each is an incident's id and a verdict as JSON, with its session."""
        rows = []
        for incident_id, text in samples:
            verdict = orjson.loads(text)
            time = verdict["session"].get("ts")
            rows.append({"incident": incident_id, "id": verdict["id"], "ts": time, "heard_at": now, "verdict": text})
        insert(self._database, "samples", rows, only_if="false")
        self._database.query(
            f"""DELETE FROM samples WHERE rowid IN (SELECT rowid FROM (
                SELECT rowid, row_number() OVER (PARTITION BY incident ORDER BY ts, id) AS place,
                count(*) OVER (PARTITION BY incident) AS total FROM samples WHERE incident {AMONG}
            ) WHERE place > 1 AND place <= total - {_LATEST_KEPT})""",
            as_json({row["incident"] for row in rows}),
        )

    def note_times(self, samples: list[tuple[str, str]]) -> None:
        """Each is a finding's id and a verdict, whose time shows that the finding went on until then."""
        self._database.query(
            """UPDATE incidents SET last_sampled = max(last_sampled, latest) FROM (
                SELECT json_extract(value, '$[0]') AS sampled,
                max(json_extract(json_extract(value, '$[1]'), '$.session.ts')) AS latest FROM json_each(?) GROUP BY 1
            ) WHERE finding = sampled AND latest NOT NULL""",
            as_json(samples),
        )

    def of(self, incident_id: str) -> list[Verdict]:
        return self.of_each([incident_id])[incident_id]

    def of_each(self, incident_ids: Iterable[str]) -> dict[str, list[Verdict]]:
        """Oldest first."""
        samples: dict[str, list[Verdict]] = {incident_id: [] for incident_id in incident_ids}
        listed = self._database.value(
            f"""SELECT json_group_array(json_array(incident, verdict))
            FROM (SELECT * FROM samples WHERE incident {AMONG} ORDER BY ts, id)""",
            as_json(list(samples)),
        )
        for incident_id, verdict in orjson.loads(listed):
            samples[incident_id].append(orjson.loads(verdict))
        return samples

    def prune(self, now: float) -> None:
        """Drop those whose finding never came. Each call looks only at what has come of age since the last."""
        self._database.query(
            """DELETE FROM samples WHERE heard_at BETWEEN ? AND ?
            AND NOT EXISTS (SELECT 1 FROM incidents WHERE incidents.id = incident)""",
            *(self._database.setting("samples pruned to", 0), now - _ORPHAN_SECONDS),
        )
        self._database.set("samples pruned to", now - _ORPHAN_SECONDS)
