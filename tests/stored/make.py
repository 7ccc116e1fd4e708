"""Stores what this version writes, for every later one to open: `python -m tests.stored.make NAME`.

Run it once for each release that changes a format. An archive is never made again.
"""

import json
import sys
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from detector.cli.hub_client import HubClient
from detector.learning.labels import LabelStore, open_database
from detector.models.fusion import Bayesian
from detector.models.storage import save_model
from detector.training.members import MEMBERS
from detector.training.presets import DEFAULT
from detector.training.train import train
from producers.core.schemas import FLOW, KYOTO
from producers.records.parse import batch_of
from producers.simulator import conn_log, simulate
from tests.made_up import kyoto_sessions
from tests.support import Process, wait_until

RUN = ("run", "conn.log", "--follow", "--out", "out", "--listen", "127.0.0.1:0")


def holdings(process, folder):
    """What a user would miss."""
    with closing(open_database(folder / "out" / ".state")) as database:
        labels = list(LabelStore(database, FLOW).window(10_000).labels)
    hub = HubClient(process.url, None)
    return {
        "generations": [(each["number"], each["outcome"], each["serving"]) for each in hub.call("/models?limit=999")],
        "incidents": sorted((each["id"], each["sessions"]) for each in hub.call("/incidents")["incidents"]),
        "allowlist": hub.call("/allowlist")["entries"],
        "labels": labels,
    }


def store_model(folder):
    """One with every kind of member."""
    groups = {"sizes": ["source_bytes", "destination_bytes", "service"]}
    recipe = replace(DEFAULT, members=MEMBERS, fusion=Bayesian.fit, groups=groups)
    save_model(model := train(batch_of(KYOTO, kyoto_sessions(200)), recipe), folder / "model")
    sessions = kyoto_sessions(40, seed=1)
    return {"name": model.name, "sessions": sessions, "scores": model.score_sessions(sessions).final.tolist()}


def store_run(folder):
    """A followed log with no model, so that there are a baseline, windows, labels, generations and incidents."""
    traffic = simulate(100)
    (folder / "conn.log").write_bytes(conn_log(traffic))
    with Process(*RUN, "--label-budget", 0.2, "--label-delay", 0, "--wait-for-fit", cwd=folder) as process:
        wait_until(lambda: process.metric("detector_sessions_total") == len(traffic), 300)
        hub, verdict = HubClient(process.url, None), (folder / "out/benign.jsonl").read_text().partition("\n")[0]
        hub.call("/labels", [json.loads(verdict) | {"id": "by-a-person", "label": "malicious"}])
        hub.call("/allowlist", {"port": 9})
        process.stop()
    with Process(*RUN, "--retrain-seconds", 9999, cwd=folder) as process:
        wait_until(lambda: process.metric("detector_hub_up"))
        held = holdings(process, folder)
        process.stop()
    checkpoint = folder / "out" / ".checkpoint.json"
    checkpoint.write_text(checkpoint.read_text().replace(str(folder), "elsewhere"))
    return {"sessions": len(traffic), "holdings": held}


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    with (
        TemporaryDirectory() as scratch,
        tarfile.open(Path(__file__).with_name(f"{sys.argv[1]}.tar.xz"), "x:xz") as tar,
    ):
        folder = Path(scratch)
        (folder / "expected.json").write_text(json.dumps({"model": store_model(folder), "run": store_run(folder)}))
        tar.add(folder, ".", filter=anonymous)
