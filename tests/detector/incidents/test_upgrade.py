"""The incidents, allowlist and outbox of 0.1.0 open whole."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from detector.incidents.incident import STATUSES
from detector.incidents.store import Filter
from tests.detector.incidents.flows import batch

ARCHIVE = Path(__file__).parents[2] / "stored/0.1.0.tar.xz"


def test_every_incident_keeps_its_status_counts_and_samples_and_undelivered_events_wait(site):
    site.close()
    with tarfile.open(ARCHIVE) as tar:
        (path := site.folder / "incidents.sqlite").write_bytes(tar.extractfile("./out/.state/incidents.sqlite").read())
    with closing(sqlite3.connect(path)) as database, database:
        bodies = [json.loads(body) for (body,) in database.execute("SELECT body FROM incidents")]
        shown = next(body for body in bodies if body["status"] != "forming" and len(body["sources"]) == 1)
        for status in STATUSES:  # the archive has not all of them
            bodies.append(body := shown | {"id": status, "status": status, "allowed": status == "silenced"})
            database.execute("INSERT INTO incidents (id, rank, body) VALUES (?, 2, ?)", (status, json.dumps(body)))
        number = database.execute("INSERT INTO outbox (event) VALUES (?)", [b'{"undelivered": 1}']).lastrowid
        database.execute("INSERT INTO settings VALUES ('delivered to webhook', ?)", [str(number - 1).encode()])
    for _ in range(2):
        site.open()
        store, outbox = site.incidents.store, site.incidents.outbox
        assert store.count("forming") + store.page(Filter()).total == len(bodies)
        for body in (each for each in bodies if each["status"] != "forming"):
            incident = store.get(body["id"])
            finding, names = incident.finding, ("behaviour", "sessions", "first", "last", "reason")
            assert [getattr(finding, name) for name in names] == [body[name] for name in names]
            assert (incident.status, incident.revision) == (body["status"], body["revision"])
            assert finding.ports.top.items() <= body["ports"].items() and finding.ports.distinct == len(body["ports"])
            assert len(store.samples.of(body["id"])) == len(body["samples"])
        assert [entry.port for entry in site.incidents.allowlist.added] == [9]
        assert outbox.after(outbox.delivered_to("webhook"), 10)[0] == [b'{"undelivered": 1}']
        site.close()
    site.open()

    dismissed = site.incidents.store.get("dismissed").finding
    again = replace(dismissed, id="again", sensor="east", subject="5e1f0c")
    others = {"by another": {"host": "192.0.2.99"}, "larger": {"sessions": 50 * again.sessions}}
    site.feed(batch(notices=[again, *(replace(again, id=name, **changes) for name, changes in others.items())]))
    assert {each.id: each.status for each in site.listed(sensor="east")} == {
        "again": "silenced",
        "by another": "open",
        "larger": "open",
    }
    assert site.answer("dismissed", None).incident.status in ("open", "closed")
    assert site.statuses(sensor="east") == ["open"] * 3
