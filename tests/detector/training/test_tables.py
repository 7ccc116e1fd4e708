"""A user's own table: what is learned from it, and that every command then takes it."""

import json
import random

import duckdb
import numpy as np
import pytest

import detector
from benchmarks.tables import compare
from detector.evaluation.evaluate import evaluate
from detector.learning.policy import LearningPolicy
from detector.training.table import TableChoices, read_columns, read_tables
from producers.errors import InputError
from producers.inputs.tables.frames import columns_of
from producers.records.parse import batch_of
from tests.made_up import write_kyoto
from tests.made_up_tables import cic_rows, unsw_rows, write_rows
from tests.support import Process, invoke, invoke_json, read_lines, read_topics, wait_until

FEATURES = ["Destination Port", "Flow Bytes/s", "Fwd Header Length", "Init_Win_bytes_forward", "mean_bytes", "Protocol"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds `model`, and `new.csv`, which it has not seen."""
    folder = tmp_path_factory.mktemp("table")
    write_rows(folder / "new.csv", cic_rows(300, seed=1))
    training = write_rows(folder / "train.csv", [*cic_rows(900), ",,,,,,,,,,"])
    done = invoke("train", training, "--label-column", "label", "--benign", "Benign", "--model", folder / "model")
    assert "left out as an address: Source IP" in done.stderr
    assert "WARNING" not in done.stderr
    return folder


@pytest.fixture(scope="module")
def trained(folder):
    return detector.load(str(folder / "model"))


@pytest.fixture(scope="module")
def scores(trained, folder):
    return trained.score(folder / "new.csv").score.tolist()


def test_it_learns_cic_as_published(trained, folder):
    figures = trained.evaluate(folder / "new.csv")
    assert trained.features == FEATURES
    assert (figures["labelled"], {*figures["families"]}) == (300, {"ssh-patator", "web attack \ufffd xss"})
    assert figures["accuracy"] > 0.98


def test_it_learns_unsw_as_published(tmp_path, caplog):
    path = write_rows(tmp_path / "UNSW-NB15_1.csv", unsw_rows(300))
    (tmp_path / "NUSW-NB15_features.csv").write_text("No.,Name,Type\n1,srcip,nominal\n")
    sessions = read_tables([tmp_path], TableChoices("label", ["0"]))
    table = sessions.schema.table
    assert {*table.columns} - {*table.features} == {
        "srcip",
        "dstip",
        "dsport",
        "state",
        "Stime",
        "Ltime",
        "attack_cat",
        "Label",
    }
    assert (len(sessions), table.categories, np.nanmin(sessions.number("sport"))) == (300, ("proto", "service"), 11)
    assert "attack_cat may give the label away" in caplog.text
    assert "Label" not in read_tables([path], TableChoices("attack_cat", ["exploits"])).schema.table.features


def test_the_same_rows_score_the_same_in_any_form(trained, scores, tmp_path):
    cells = [row.split(",") for row in cic_rows(300, seed=1)]
    forms = {
        "reversed, with no label": [",".join(row[-2::-1]) for row in cells],
        "only what is needed": [",".join(row[2:4] + row[5:7] + row[8:10]).upper() for row in cells],
        "quoted, below a title": ["Friday,,,,,,,,,,", "", *('"' + '","'.join(row) + '"' for row in cells)],
        "two files joined": [",".join(row) for row in (*cells[:99], cells[0], *cells[99:])],
    }
    for name, rows in forms.items():
        result = trained.score(write_rows(tmp_path / "form.csv", rows))
        assert (name, result.score.tolist(), result.rejected) == (name, scores, ())


def test_parquet_trains_and_scores_as_csv_does(trained, folder, scores, tmp_path):
    for name in ("train", "new"):
        rows = (folder / f"{name}.csv").read_bytes().decode(errors="replace")
        (text := tmp_path / "table.csv").write_text(rows)
        duckdb.read_csv(str(text), dtype={"Timestamp": "VARCHAR"}).write_parquet(str(tmp_path / f"{name}[1].parquet"))
    assert trained.score(tmp_path / "new[1].parquet").score.tolist() == scores
    again = detector.train(tmp_path / "train[1].parquet", "Label", "BENIGN")
    assert again.score(folder / "new.csv").score.tolist() == scores
    (cut := tmp_path / "cut.parquet").write_bytes((tmp_path / "new[1].parquet").read_bytes()[:-20])
    with pytest.raises(InputError, match=r"cannot read cut.parquet as Parquet"):
        trained.score(cut)


def test_run_writes_each_row_under_its_own_names_and_a_bad_one_costs_only_itself(folder, trained, scores, tmp_path):
    rows = cic_rows(300, seed=1)
    path = write_rows(
        tmp_path / "new.csv", [*rows, rows[1].replace(",tcp,", ",udp,").replace(",udp,", "x,udp,"), "a,,,,,,,,,,b"]
    )
    invoke("run", path, "--model", folder / "model", "--out", tmp_path / "out")
    verdicts = sorted(read_lines(tmp_path / "out"), key=lambda verdict: verdict["line"])
    assert [verdict["score"] for verdict in verdicts] == scores
    assert [verdict["session"]["Source IP"] for verdict in verdicts] == [row.split(",")[1] for row in rows[1:]]
    assert trained.score([verdict["session"] for verdict in verdicts]).score.tolist() == scores
    assert [each["reason"] for each in read_lines(tmp_path / "out", ["rejected"])] == [
        f"Destination Port is {rows[1].split(',')[2]}x, not a number",
        "has only 0 of the model's 6 columns; Destination Port is missing",
    ]
    assert batch_of(trained.model.base.schema, [{"duration": 1, "protocol": "tcp"}]).rejected


def test_replay_needs_no_model_packed_or_not(folder, scores, kafka, at_kafka, tmp_path):
    reordered = write_rows(tmp_path / "r.csv", [",".join(row.split(",")[::-1]) for row in cic_rows(300, seed=1)])
    invoke("replay", reordered, *at_kafka)
    invoke("replay", folder / "new.csv", "--no-pack", *at_kafka)
    result = invoke_json("run", "--model", folder / "model", "--stop-after", 600, "--no-learn", *at_kafka)
    assert (result["sessions"], result["rejected"]) == (600, 0)
    assert sorted(verdict["score"] for verdict in read_topics(kafka)) == sorted(scores * 2)


def test_it_learns_a_new_attack_in_a_stream(trained, tmp_path):
    rows = [row.replace("BENIGN", "Tunnel") if ",53,udp," in row else row for row in cic_rows(3000, seed=2)]
    policy = LearningPolicy(label_budget=0.2, label_delay=0, retrain_labels=150)
    summary = evaluate(trained.model, [write_rows(tmp_path / "later.csv", rows)], policy).summary()
    assert summary["accuracy"] > summary["frozen"]["accuracy"] + 0.03


def test_what_is_left_out(caplog):
    draw, count = np.random.default_rng(0), 400
    attack = draw.random(count) < 0.3
    kept = {
        "bytes": draw.normal(attack * 3.0),
        "duration_us": draw.integers(0, 10**8, count),
        "MIN_IP_PKT_LEN": draw.integers(20, 99, count),
        "DNS_QUERY_ID": draw.integers(0, 65536, count) * (draw.random(count) < 0.2),
        "ttl": np.where(attack, 200, 60) + draw.integers(0, 60, count),
        "service": draw.choice(["Да", "Нет"], count),
    }
    left_out = {
        "": np.arange(count),
        "shuffled": draw.permutation(count),
        "conn_id": draw.integers(0, 10**9, count),
        "seen": 1.7e12 + draw.random(count) * 1e8,
        "when": [f"2024-03-{day:02}" for day in draw.integers(1, 4, count)],
        "peer": [f"2001:db8::{host}" for host in draw.integers(1, 4, count)],
        "src_ip": draw.integers(0, 2**32, count),
        "url": [f"/page/{page}" for page in draw.integers(0, 10**6, count)],
        "what": np.where(attack, draw.choice(["scan", "flood"], count), ""),
        "code": attack * draw.integers(1, 5, count),
        "old_label": attack ^ (draw.random(count) < 0.05),
        "ignored": draw.random(count),
    }
    columns = columns_of(kept | left_out | {"y": attack})
    sessions = read_columns(columns, TableChoices("y", [False], ignore=["Ignored"]))
    assert sessions.schema.table.features == tuple(kept)
    warned = [record.message.split()[0] for record in caplog.records if record.levelname == "WARNING"]
    assert warned == ["Unnamed:", "conn_id", "ttl", "shuffled", "code", "what", "old_label"]
    assert "code" in read_columns(columns, TableChoices("y", [False], use=["code"])).schema.table.features


def test_words_that_only_rare_attacks_have_cost_no_row():
    count, draw = 30_000, np.random.default_rng(0)
    attack = np.arange(count) % 3000 == 0
    columns = {"bytes": draw.random(count), "note": np.where(attack, "worm", ""), "code": np.where(attack, "x", "0")}
    columns["signature"] = np.where(np.arange(count) == 7, "Win.Worm", "0")
    sessions = read_columns(columns | {"y": attack}, TableChoices("y", [False]))
    assert (len(sessions), sessions.schema.table.features) == (count, ("bytes", "signature"))


def test_review_and_labels_work_on_unlabelled_rows(folder, tmp_path):
    path = write_rows(tmp_path / "live.csv", [row.rpartition(",")[0] for row in cic_rows(300, seed=1)])
    options = "--follow", "--listen", "127.0.0.1:0", "--label-budget", 0.2
    with Process("run", path, "--model", folder / "model", "--out", tmp_path / "out", *options) as service:
        waiting = wait_until(lambda: json.loads(service.get("/api/reviews")))[0]["sessions"][0]
        assert waiting["source"].startswith("192.0.2.")
        explained = service.get(f"/api/sessions/{waiting['id']}")
        assert "Init_Win_bytes_forward" in explained
        invoke("label", waiting["id"], "malicious", "--hub", service.url)
        assert waiting["id"] in service.get("/api/labels")


def test_a_column_that_some_table_lacks_is_left_out(tmp_path):
    short = [row.partition(",")[2].replace(" mean_bytes", "other") for row in cic_rows(50, seed=1)]
    paths = write_rows(tmp_path / "a.csv", cic_rows(50)), write_rows(tmp_path / "b.csv", short)
    sessions = read_tables(paths, TableChoices("Label", ["BENIGN"]))
    assert (len(sessions), {*FEATURES} - {*sessions.schema.table.features}) == (100, {"mean_bytes"})


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        (("class", ["BENIGN"]), "label column 'class' is not among the columns: Flow ID, Source IP, .* Label$"),
        (("Label", ["normal"]), r"no row has the benign label 'normal'; Label holds BENIGN \(\d+ rows\), "),
        (("Label", []), "say with --benign which label means benign; Label holds BENIGN"),
        (("Label", [""]), "an empty label means that a row has none"),
        (("Flow ID", ["x"]), "Flow ID has 300 different values, so it is no label column"),
        (("Protocol", ["tcp", "udp"]), "training needs attacks too"),
        (("Label", ["BENIGN"], ["port"]), "ignored column 'port' is not among the columns"),
        (("Label", ["BENIGN"], [*FEATURES, "Fwd Header Length.1"]), "no column is left to learn from"),
    ],
)
def test_a_wrong_choice_is_told_what_there_is(folder, choices, message):
    with pytest.raises(InputError, match=message):
        read_tables([folder / "new.csv"], TableChoices(*choices))


def test_a_table_in_the_wrong_place_gets_advice(folder, trained, model, tmp_path):
    for attempt in (detector.train, detector.Detector(model).score):
        with pytest.raises(
            InputError, match=r"new.csv: it is a table of Flow ID, .*--label-column NAME --benign VALUE"
        ):
            attempt(folder / "new.csv")
    for other in (write_kyoto(tmp_path / "k.txt", 9), write_rows(tmp_path / "u.csv", unsw_rows(9))):
        with pytest.raises(InputError, match="its columns are not those that the model learned from"):
            trained.score(other)
    with pytest.raises(InputError, match="it has no column for mean_bytes, which the model learned from"):
        trained.score(write_rows(tmp_path / "less.csv", [row.replace("mean_", "") for row in cic_rows(9)]))


def test_labels_of_another_scheme_are_not_taken_for_attacks(trained):
    family_of = trained.model.base.schema.family_of
    assert [family_of(label) for label in ("benign", "heartbleed", "0", "1", "normal", "nan")] == [
        "benign", "heartbleed", None, None, None, None,
    ]  # fmt: skip


def test_any_numbers_keep_their_order_and_stay_apart_from_an_empty_cell(trained):
    draw, encoder = random.Random(0), trained.model.base.encoder
    values = sorted([0, -1, 1 - np.e, *(draw.choice([-1, 1]) * 10 ** draw.uniform(-3, 17) for _ in range(200))])
    sessions = [json.dumps(dict.fromkeys(FEATURES, 1) | {"mean_bytes": value}).encode() for value in (*values, None)]
    encoded = encoder.encode(batch_of(trained.model.base.schema, sessions))[encoder.numbers.index("mean_bytes")]
    assert (np.diff(encoded[:-1]) > 0).all()
    assert encoder.decode(encoded) == pytest.approx([*values, np.nan], rel=1e-3, nan_ok=True)


def test_real_cic_is_learned_as_well_as_boosting_learns_it(data):
    ours, _, boosting, _ = compare("cic-ids2017-sample-78col.csv.gz", seed=0)
    assert ours > boosting - 0.003
