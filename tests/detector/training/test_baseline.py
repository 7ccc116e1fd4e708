"""A site's first model, and the screen before it."""

from collections import Counter

import numpy as np
import pytest

from detector.models.model import BENIGN, MALICIOUS
from detector.models.storage import load_model
from detector.training import baseline_screen as reasons
from detector.training.baseline import train_baseline
from detector.training.baseline_screen import screen
from producers.core.schemas import KYOTO
from producers.errors import InputError
from producers.records.parse import batch_of
from tests.made_up import kyoto_sessions
from tests.producers.sensor_logs import CONN, halves, lines, matching_rows, numbered, read_all
from tests.support import detector, detector_json, read_lines, send

SILENT = {"conn_state": "S0", "orig_pkts": 1, "orig_ip_bytes": 60, "resp_pkts": 0, "resp_ip_bytes": 0}
SUSPECT, DESKTOP = "203.0.113.7", CONN["id.orig_h"]
SERVERS = np.random.default_rng(0).integers(1, 250, 2500)
SITE = [
    each | {"id.resp_p": 443, "id.resp_h": f"192.0.2.{n}"} for n, each in zip(SERVERS, numbered(0, 2500), strict=True)
]

CONNECTIONS = {
    "zeek/dialects/bro2.0.conn.log": 3,
    "zeek/dialects/ctu13-iso-ts.conn.log.gz": 729,
    "zeek/dialects/m57-2009.conn.log.gz": 8462,
    "zeek/dialects/metron-tagged-mixed.jsonl": 3,
    "zeek/dialects/nmap-scans.conn.log.gz": 4504,
    "zeek/dialects/rita-proxy-rolling.conn.log.gz": 7260,
    "zeek/dialects/zat.conn.log": 50,
    "zeek/dialects/zeek3.2-ext-columns.conn.log": 34,
    "zeek/dialects/zeek3.2-scope-sep.conn.log": 34,
    "zeek/dialects/zeek9-unknown-transport.conn.log": 64,
    "zeek/labelled/ctu-normal-40.conn.log.labeled.gz": 5663,
    "zeek/labelled/ctu-normal-43.conn.log.labeled.gz": 9048,
    "zeek/labelled/ctu-sme11-2023-02-20.conn.log.labeled.gz": 8084,
    "zeek/labelled/ctu-sme11-win7ad-2023-02-26.conn.log.labeled.gz": 2363,
    "zeek/labelled/iot23-20-1.conn.psv.gz": 3209,
    "zeek/labelled/iot23-34-1.conn.log.labeled.gz": 23145,
    "zeek/labelled/iot23-8-1.conn.psv.gz": 10403,
    "suricata/live-2025.eve.json.gz": 226,
    "suricata/slips-test6.eve.json.gz": 3512,
}
ROTATED_CONNECTIONS = 70_440


def episode(count, gap, port, **fields):
    """From the suspect to the desktop. A port of None is a new one each time."""
    ends = {"id.orig_h": SUSPECT, "id.resp_h": DESKTOP, "uid": "suspect"}
    return [CONN | ends | {"ts": CONN["ts"] + 900 + n * gap, "id.resp_p": port or 1 + n} | fields for n in range(count)]


def site_with(folder, records, **fields):
    (path := folder / "conn.log").write_text(
        lines(*sorted((r | fields for r in SITE + records), key=lambda r: r["ts"]))
    )
    return path


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """From a baseline with a scan in it, all of which is labelled as attacks."""
    folder = tmp_path_factory.mktemp("baseline")
    log = site_with(folder, episode(300, 0.5, None, **SILENT), label="Malicious")
    return folder / "model", detector("train", log, "--baseline", "--model", folder / "model").stdout


@pytest.mark.parametrize(
    ("records", "reason"),
    [
        (episode(300, 0.001, 80, **SILENT), "flood"),
        (episode(50, 1, None, **SILENT), "scattered probes"),
        (episode(50, 1, None, **SILENT | {"id.orig_h": "10.0.0.7"}), "scan"),
        (episode(1, 1, 23, **SILENT), "scattered probes"),
        (episode(30, 3, 22), "brute force"),
        (episode(200, 20, 4444, **{"id.resp_h": "198.51.100.1"}), "beacon"),
        (episode(1, 1, 23, **SILENT | {"conn_state": "OTH"}), reasons.STRAYS),
        (episode(2, 1, 2000), reasons.VISITS),
        (episode(3, 100, 22), None),
        (episode(40, 30, 123, **SILENT | {"proto": "udp", "id.orig_h": "10.0.0.7"}), None),
        (episode(3, 1, 443, **SILENT | {"id.orig_h": DESKTOP, "id.resp_h": SUSPECT}), None),
    ],
    ids=[
        "flood",
        "outside scan",
        "scan",
        "probe",
        "guessing",
        "beacon",
        "stray",
        "visit",
        "logins",
        "dead clock",
        "dead site",
    ],
)
def test_the_screen_sets_aside_an_attack_and_nothing_else(tmp_path, records, reason):
    sessions = read_all(site_with(tmp_path, records))
    found = {why.removeprefix("that look like "): flags for why, flags in screen(sessions).items() if flags.any()}
    assert {uid for flags in found.values() for uid in sessions.take(flags).distinct("uid")[0]} <= {"suspect"}
    assert found[reason].sum() >= 0.95 * len(records) if reason else not found


def test_it_tells_what_it_set_aside_and_that_it_is_provisional(trained):
    _, told = trained
    assert "2,500 were taken as benign" in told and "provisional" in told
    assert f"Set aside 300 that look like scattered probes, most from {SUSPECT}" in told


def test_labels_change_nothing_and_a_sensors_topic_gives_the_same_model(trained, kafka, at_kafka, tmp_path):
    messages = site_with(tmp_path, episode(300, 0.5, None, **SILENT)).read_bytes().splitlines()
    send(kafka, "labels", messages, [b"one partition"] * len(messages))
    source = "--from-topic", kafka.topic("labels"), *at_kafka
    result = detector_json("train", *source, "--baseline", "--model", tmp_path / "model")
    assert result["model"] == load_model(trained[0]).name


@pytest.mark.parametrize("called_first", [False, True])
def test_a_scan_in_the_baseline_is_still_caught_even_if_its_target_called_first(trained, tmp_path, called_first):
    notice = episode(1, 1, 3, **SILENT | {"proto": "icmp", "id.orig_p": 3, "id.orig_h": DESKTOP, "id.resp_h": SUSPECT})
    sessions = read_all(site_with(tmp_path, notice * called_first + episode(300, 0.5, None, **SILENT)))
    sources, index = sessions.distinct("source_ip")
    verdicts, scanning = load_model(trained[0]).score(sessions).verdicts, index == sources.index(SUSPECT)
    assert (verdicts[scanning] == MALICIOUS).mean() > 0.95 and (verdicts[~scanning] == BENIGN).all()


def test_a_dataset_or_a_handful_of_flows_is_refused(tmp_path):
    with pytest.raises(InputError, match="Zeek or Suricata logs, but these are kyoto"):
        train_baseline(batch_of(KYOTO, kyoto_sessions(100)))
    with pytest.raises(InputError, match="at least 50 sessions, but this has 10"):
        train_baseline(read_all(site_with(tmp_path, [])).take(slice(10)))


def test_every_public_log_gives_one_verdict_for_each_connection(trained, data, tmp_path):
    inputs = *(data / name for name in CONNECTIONS), data / "zeek/rotated"
    result = detector_json("run", *inputs, "--model", trained[0], "--out", tmp_path, "--no-learn", "--slim")
    verdicts = read_lines(tmp_path)
    counts = Counter(verdict["source"] for verdict in verdicts)
    assert {name: counts.pop(name.rpartition("/")[2]) for name in CONNECTIONS} == CONNECTIONS
    assert counts.total() == ROTATED_CONNECTIONS and result["rejected"] == 0
    assert len({each["id"] for each in verdicts}) == len({(e["source"], e["line"]) for e in verdicts}) == len(verdicts)


def test_on_a_public_capture_it_catches_the_scans_and_both_sensors_agree(data, tmp_path):
    first, second = halves(data / "zeek/labelled/ctu-normal-40.conn.log.labeled.gz", tmp_path)
    model, sessions = train_baseline(read_all(*first)), read_all(*second)
    attacks, benign = (model.score(sessions).verdicts[sessions.labels == label] for label in (1, 0))
    assert (attacks != BENIGN).mean() >= 0.9 and (attacks == MALICIOUS).mean() >= 0.7
    assert (benign != BENIGN).mean() <= 0.05 and (benign == MALICIOUS).mean() <= 0.001

    logs = read_all(data / "paired/conn.log.gz"), read_all(data / "paired/eve.json.gz")
    zeek, suricata = (model.score(log).verdicts[rows] for log, rows in zip(logs, matching_rows(*logs), strict=True))
    assert len(zeek) > 300 and np.mean(zeek == suricata) >= 0.95
