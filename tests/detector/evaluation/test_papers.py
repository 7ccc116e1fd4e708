"""benchmarks/papers.py runs both protocols in full. Here the slowest parts are smaller."""

import json

import pytest

from detector.evaluation.papers import song_report
from detector.evaluation.papers.song import Protocol, reproduce_song
from producers.reader import Reader
from tests.made_up import write_kyoto
from tests.support import invoke, invoke_json


def test_song_on_kyoto_january(data, tmp_path, open_report):
    january = Reader([data / f"kyoto/2015-01-{part}.tsv.gz" for part in "ab"]).batches()
    results = reproduce_song(january, protocol=Protocol(splits=1, folds=2, trees=5))
    figures = json.loads(json.dumps(results.summary))
    assert figures["confident"]["accuracy"] >= 0.98
    assert 0.07 <= figures["ambiguous_share"] <= 0.14
    assert figures["errors_in_ambiguous"] >= 0.65
    assert figures["resolver_gain"] >= 0.10
    assert sum(figures["importances"]["full"].values()) == pytest.approx(1)

    song_report.page(results).write(tmp_path / "song.html")
    page = open_report(tmp_path / "song.html")
    titles = {title.partition(":")[0] for title in page.locator("h3").all_inner_texts()}
    assert titles >= {"Table III", "Table IV", "Table V", "Table VI", *(f"Figure {number}" for number in range(2, 8))}
    assert f"sample of {figures['sessions']:,} " in page.locator("p").first.inner_text()


def test_song_scores_each_unknown_attack_of_the_full_day(data):
    files = ("2015-01-b.tsv.gz", "2015-01-01-full-day.csv.gz")
    protocol = Protocol(sessions=3000, splits=1, folds=2, trees=5)
    results = reproduce_song(*(Reader([data / "kyoto" / name]).batches() for name in files), protocol=protocol)
    attacks = results.summary["unknown_attacks"]
    assert [attack["source"] for attack in attacks] == [files[1]] * 17
    assert min(attack["score"] for attack in attacks) > 0.5
    assert song_report.page(results).sections["The paper's figures"][-1].title.startswith("Figure 8")


def test_chou_on_kdd(data, tmp_path, open_report):
    files = data / "kdd99/kddcup.data_10_percent.gz", data / "kdd99/corrected.gz"
    figures = invoke_json("reproduce", "chou", *files, "--repeats", 2, "--report", tmp_path / "chou.html")
    assert figures["distinct_sessions"]["testing"]["U2R"] == 215
    assert figures["distinct_sessions"]["training"]["U2R"] == 52
    rules, on_all_features = figures["fusion"], figures["classifiers"]["all"]
    assert list(rules) == ["majority", "average", "dempster_shafer", "bayesian"]
    assert all(rule["cr"] == pytest.approx(0.8 * rule["dr"] + 0.2 * (1 - rule["fpr"])) for rule in rules.values())
    assert max(rule["cr"] for rule in rules.values()) >= 0.90
    assert rules["bayesian"]["cr"] >= 0.88
    assert min(rule["cr"] for rule in rules.values()) > max(each["cr"] for each in on_all_features.values())
    assert on_all_features["fuzzy-knn"]["cr"] == pytest.approx(0.79, abs=0.02)

    titles = {title.partition(":")[0] for title in open_report(tmp_path / "chou.html").locator("h3").all_inner_texts()}
    assert titles >= {"Table I", "Table II", "Table III", "Table IV", "Figure 2", "ROC", "Importances"}


def test_each_paper_refuses_the_others_data(data, tmp_path):
    kyoto = write_kyoto(tmp_path / "k.txt", 50)
    assert "which kyoto sessions lack" in invoke("reproduce", "chou", kyoto, kyoto, fails=True).stderr
    assert "these are kdd" in invoke("reproduce", "song", data / "nsl-kdd/KDDTest+.txt.gz", fails=True).stderr
