import runpy
import sys

import numpy as np
import pytest

from detector.cli import recipe as recipe_options
from detector.models.fusion import FUSIONS
from detector.models.storage import load_model
from detector.training import first_resolver, folds, sample
from detector.training.members import MEMBERS
from detector.training.presets import PRESETS
from detector.training.sample import distinct_labelled, sample_sessions
from detector.training.threshold import choose_threshold
from detector.training.train import train
from producers.core.schemas import KYOTO
from producers.errors import InputError
from producers.reader import Reader
from producers.records.parse import batch_of
from tests.made_up import kyoto_sessions, write_kyoto
from tests.support import ROOT, invoke


def accuracy(model, sessions):
    return ((model.score(sessions).final > 0.5) == sessions.labels).mean()


def test_the_default_preset_on_kyoto_january(data):
    paths = [data / f"kyoto/2015-01-{part}.tsv.gz" for part in "ab"]
    sessions = distinct_labelled(sample_sessions(Reader(paths).batches()))
    assert len(sessions) == 40_000 - 107
    seen, unseen = np.split(np.random.default_rng(0).permutation(len(sessions)), [len(sessions) * 7 // 10])
    assert accuracy(train(sessions.take(seen)), sessions.take(unseen)) >= 0.975


def test_a_model_scores_sessions_that_have_no_ports(model):
    portless = dict.fromkeys(("source_port_number", "destination_port_number"))
    assert accuracy(model, batch_of(KYOTO, [session | portless for session in kyoto_sessions(500, seed=1)])) > 0.93


def test_folds_and_the_resolver_work_from_samples_of_a_large_input(monkeypatch):
    monkeypatch.setattr(folds, "_MOST_IN_A_FOLD", 300)
    monkeypatch.setattr(first_resolver, "_MOST_SESSIONS", 30)
    model = train(batch_of(KYOTO, kyoto_sessions(1000)))
    assert model.notes["held_out"]["accuracy"] > 0.93
    assert accuracy(model, batch_of(KYOTO, kyoto_sessions(500, seed=1))) > 0.93


def test_a_sample_keeps_a_rare_class():
    labels = np.int8([0] * 10_000 + [1] * 8)
    assert np.bincount(labels[folds.at_most(100, labels, np.random.default_rng(0))]).tolist() == [99, 6]


def test_copies_do_not_count_as_sessions():
    benign, attack = ([each for each in kyoto_sessions(40) if each["label"] == label] for label in (1, -1))
    with pytest.raises(InputError, match="benign and 1 attacks"):
        train(batch_of(KYOTO, benign + attack[:1] * 50))


@pytest.mark.parametrize("block", [6000, 6_000_000])
def test_sampling_is_uniform_and_keeps_the_order(block, monkeypatch):
    monkeypatch.setattr(sample, "_BLOCK", block)
    whole = batch_of(KYOTO, [session | {"count": number} for number, session in enumerate(kyoto_sessions(5000))])
    kept = sample_sessions((whole.take(slice(first, first + 100)) for first in range(0, 5000, 100)), 1000)
    assert len(kept) == 1000
    assert (np.diff(kept.number("count")) > 0).all()
    assert np.histogram(kept.number("count"), 5)[0] == pytest.approx([200] * 5, abs=40)


def test_train_samples_a_larger_input_and_says_so(tmp_path):
    done = invoke("train", write_kyoto(tmp_path / "k.txt", 500), "--model", tmp_path / "m", "--max-sessions", 200)
    notes = load_model(tmp_path / "m").notes
    assert notes["benign"] + notes["attacks"] == 200
    assert "sampled 200 of 500 sessions" in done.stderr


def test_the_threshold_is_the_narrowest_band_that_holds_the_errors():
    scores = np.array([0.02] * 40 + [0.98] * 40 + [0.25] * 10 + [0.3, 0.65])
    assert choose_threshold(scores, np.int8([0] * 40 + [1] * 40 + [0] * 10 + [1, 0])) == 0.26


def test_the_options_name_every_preset_member_and_rule():
    assert (tuple(PRESETS), tuple(MEMBERS)) == (recipe_options.PRESETS, recipe_options.MEMBERS)
    assert tuple(name.replace("_", "-") for name in FUSIONS) == recipe_options.FUSIONS


def test_a_config_combines_members_groups_and_a_rule(tmp_path):
    (config := tmp_path / "detector.toml").write_text("""
        [train]
        member = ["decision-tree", "naive-bayes"]
        fusion = "dempster-shafer"
        threshold = 0.3
        feature-group = { size = "source_bytes, duration", kind = "service, flag" }
    """)
    arguments = "train", write_kyoto(tmp_path / "k.txt", 300), "--model", tmp_path / "model", "--config", config
    invoke(*arguments)
    base = load_model(tmp_path / "model").base
    assert base.ensemble.names == ("size decision-tree", "size naive-bayes", "kind decision-tree", "kind naive-bayes")
    assert (base.ensemble.fusion.across.kind, base.threshold) == ("dempster_shafer", 0.3)
    assert "'label' is not a feature" in invoke(*arguments, "--feature-group", "cheat=label", fails=True).stderr


def test_the_embedding_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["embed.py", str(write_kyoto(tmp_path / "k.txt", 400)), str(tmp_path / "model")])
    runpy.run_path(str(ROOT / "docs/examples/embed.py"))
    alarms = [float(line.split()[1]) > 0.5 for line in capsys.readouterr().out.splitlines()]
    assert alarms == [session["label"] == -1 for session in kyoto_sessions(5)]
