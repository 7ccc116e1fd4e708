"""The tables of `incidents.sqlite`.

Rows go in and out as one JSON array a statement: for each row in turn, the hub's thread would have to win the
interpreter back from scoring.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from detector.database import Database

AMONG = "IN (SELECT value FROM json_each(?))"
"""A condition whose one parameter is a list, given `as_json`."""

_MIGRATIONS = (
    """
    CREATE TABLE incidents (
        id TEXT PRIMARY KEY, behaviour TEXT, subject TEXT, status TEXT, rank INTEGER, sessions INTEGER,
        first REAL, last REAL, heard_at REAL,
        addresses TEXT,  -- the top sources and targets, between spaces
        body TEXT
    );
    CREATE INDEX incidents_subject ON incidents (subject, behaviour, last, first);
    CREATE INDEX incidents_status ON incidents (status, heard_at, last);
    -- These two hold every column that a listing filters on, so that it reads only the bodies on its page.
    CREATE INDEX incidents_severity ON incidents (rank, sessions, last, status, behaviour, addresses);
    CREATE INDEX incidents_latest ON incidents (last, rank, status, behaviour, addresses);
    CREATE TABLE counted (block TEXT PRIMARY KEY, lines TEXT NOT NULL);
    CREATE TABLE outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, event BLOB NOT NULL);
    CREATE TABLE allowlist (id TEXT PRIMARY KEY, entry BLOB NOT NULL)
    """,
    """
    ALTER TABLE incidents RENAME TO format_1_incidents;  -- until `upgrade.py` has converted them
    CREATE TABLE incidents (  -- narrow rows, so that even a scan of them all is quick
        id TEXT PRIMARY KEY, finding TEXT, subject TEXT, host TEXT, status TEXT, entry_id TEXT,
        rank INTEGER, score REAL, sessions INTEGER, first REAL, last REAL, quiet_seconds REAL, heard_at REAL,
        sensor TEXT, behaviour TEXT, name TEXT, lowest_source TEXT, highest_source TEXT,
        lowest_target TEXT, highest_target TEXT, lowest_port INTEGER, highest_port INTEGER,
        last_sampled REAL DEFAULT 0  -- may be after `last`, since samples come at once and snapshots in turn
    );
    CREATE INDEX incidents_by_finding ON incidents (finding);
    CREATE INDEX incidents_by_subject ON incidents (subject, behaviour, status);
    CREATE INDEX incidents_by_host ON incidents (host, sensor, status);
    CREATE INDEX incidents_by_status ON incidents (status, sensor, heard_at, last, quiet_seconds);
    CREATE INDEX incidents_by_severity ON incidents (rank, score, sessions, last, status, behaviour, sensor);
    CREATE INDEX incidents_by_latest ON incidents (last, rank, status, behaviour, sensor);
    CREATE TABLE bodies (id TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE involved (  -- an address's key in both `lowest` and `highest`, or the ends of a range
        incident TEXT, lowest TEXT, highest TEXT, PRIMARY KEY (incident, lowest, highest)
    ) WITHOUT ROWID;
    CREATE INDEX involved_addresses ON involved (lowest);
    CREATE INDEX involved_ranges ON involved (highest) WHERE lowest < highest;
    CREATE TABLE samples (incident TEXT, id TEXT, ts REAL, heard_at REAL, verdict TEXT, PRIMARY KEY (incident, id));
    CREATE INDEX samples_by_age ON samples (heard_at);
    CREATE TABLE hosts (
        key TEXT, sensor TEXT, address TEXT,
        score REAL DEFAULT 0, rank INTEGER, incidents INTEGER DEFAULT 0, behaviours TEXT DEFAULT '[]',
        last_found REAL DEFAULT 0, inside INTEGER, last_seen REAL DEFAULT 0, heard_at REAL DEFAULT 0, summary TEXT
    );
    CREATE UNIQUE INDEX hosts_by_key ON hosts (key, sensor);
    CREATE INDEX hosts_by_score ON hosts (score, last_found, sensor, key);
    CREATE INDEX hosts_by_sensor ON hosts (sensor);
    CREATE INDEX hosts_by_age ON hosts (heard_at) WHERE score = 0;
    CREATE TABLE refused (
        id INTEGER PRIMARY KEY AUTOINCREMENT, receiver TEXT, at REAL, why TEXT, event BLOB, resend INTEGER DEFAULT 0
    );
    CREATE INDEX refused_by_receiver ON refused (receiver, resend);
    CREATE TRIGGER incident_deleted AFTER DELETE ON incidents BEGIN
        DELETE FROM bodies WHERE id = old.id;
        DELETE FROM involved WHERE incident = old.id;
        DELETE FROM samples WHERE incident = old.id;
    END
    """,
)


def open_database(folder: Path) -> Database:
    folder.mkdir(parents=True, exist_ok=True)
    return Database(folder / "incidents.sqlite", _MIGRATIONS)


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def insert(database: Database, table: str, rows: Sequence[Mapping[str, Any]], only_if: str = "true") -> None:
    """Insert rows that have the same columns. One that exists takes the new values, `only_if` that holds."""
    if rows:
        columns = list(rows[0])
        values = ", ".join(f"json_extract(value, '$[{number}]')" for number in range(len(columns)))
        changes = ", ".join(f"{column} = excluded.{column}" for column in columns)
        database.query(
            f"""INSERT INTO {table} ({", ".join(columns)}) SELECT {values} FROM json_each(?) WHERE true
            ON CONFLICT DO UPDATE SET {changes} WHERE {only_if}""",
            as_json([list(row.values()) for row in rows]),
        )


def distinct(database: Database, table: str, column: str) -> list[str]:
    listed = database.value(f"SELECT json_group_array(DISTINCT {column}) FROM {table} WHERE {column} != ''")
    return sorted(msgspec.json.decode(listed))
