"""The ceiling on the ambiguous share, on made-up sessions."""

from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from detector.hub.hub import Hub
from detector.hub.links import HubLink
from detector.learning.band import Band, MarginCounter
from detector.learning.policy import LearningPolicy
from detector.models.decision import AMBIGUOUS, NARROWEST, VERDICTS, Decision
from detector.models.storage import load_model
from detector.stream.worker import Worker
from producers.core.schemas import KYOTO
from producers.records.parse import batch_of
from tests.made_up import as_rows, kyoto_sessions, write_kyoto
from tests.support import invoke, invoke_json, read_lines


def unclear(count, seed=0):
    """Sessions whose size lies between the two classes, so that far more than a tenth are doubtful."""
    sizes = np.random.default_rng(seed).integers(60, 900, count).tolist()
    return [each | {"source_bytes": size} for each, size in zip(kyoto_sessions(count, seed), sizes, strict=True)]


def thresholds(model, scores, signatures):
    band, counter, chosen = Band(model, 0.1), MarginCounter(), []
    for first in range(0, len(scores), 100):
        chosen += [band.threshold] * 100
        counter.add(scores[first : first + 100], signatures[first : first + 100], 0.1, model.base.threshold)
        band.observe(counter.take())
    return np.array(chosen)


def test_the_band_follows_the_traffic_but_never_closes_nor_fills_a_quota(model):
    random = np.random.default_rng(0)
    phases = random.beta(0.01, 0.01, 8000), random.beta(0.3, 0.3, 8000), random.normal(0.5, 0.01, 8000)
    scores = np.hstack([*phases, phases[0]])
    chosen = thresholds(model, scores, random.integers(2**32, size=len(scores), dtype=np.uint64)).reshape(4, -1)
    assert chosen[0, -1] == chosen[3, -1] == model.base.threshold and chosen[2, -1] == NARROWEST
    assert np.mean(np.minimum(phases[1], 1 - phases[1])[2000:] >= chosen[1, 2000:]) == pytest.approx(0.1, abs=0.015)


def test_a_flood_of_one_doubtful_kind_leaves_the_others_in_the_band(model):
    random = np.random.default_rng(1)
    scores, signatures = random.beta(0.3, 0.3, 20_000), random.integers(2**32, size=20_000, dtype=np.uint64)
    flood = random.random(20_000) < 0.5
    chosen = thresholds(model, np.where(flood, 0.44, scores), np.where(flood, np.uint64(7), signatures))
    assert np.mean((np.minimum(scores, 1 - scores) >= chosen)[~flood]) > 0.06


def test_workers_share_the_hubs_band_and_it_survives_a_restart(model, tmp_path):
    policy, sessions = LearningPolicy(label_budget=0), batch_of(KYOTO, unclear(6000))
    with closing(Hub(model, tmp_path, policy, 0)) as hub:
        link, verdicts = HubLink(SimpleNamespace(write=lambda *_: None), hub), []
        workers = [Worker(model, link, policy, True, None, 0) for _ in range(2)]
        for turn in range(30):
            workers[turn % 2].serve(hub.serving)
            verdicts.append(workers[turn % 2].process(sessions.take(slice(200 * turn, 200 * turn + 200)), 0).verdicts)
            workers[turn % 2].report()
        threshold = hub.serving.decision.threshold
    assert np.mean(model.score(sessions).verdicts == AMBIGUOUS) > 0.2
    assert np.mean(np.hstack(verdicts[1:]) == AMBIGUOUS) == pytest.approx(0.1, abs=0.015)
    with closing(Hub(model, tmp_path, policy, 0)) as hub:
        assert hub.serving.decision.threshold == threshold > model.decision.threshold
    with closing(Hub(model, tmp_path, replace(policy, enabled=False), 0)) as hub:
        assert hub.serving.decision.threshold == model.decision.threshold


@pytest.mark.parametrize(
    ("options", "share"),
    [(("--label-budget", 0), 0.1), (("--no-learn", "--ambiguous-share", 0.15), 0.15), (("--no-learn",), None)],
)
def test_a_run_at_full_speed_holds_the_share_and_each_verdict_says_its_band(options, share, model_folder, tmp_path):
    (path := tmp_path / "k.txt").write_text(as_rows(unclear(3000)))
    invoke("run", path, "--model", model_folder, "--out", tmp_path / "out", *options)
    verdicts = read_lines(tmp_path / "out")
    for each in verdicts:
        assert each["verdict"] == VERDICTS[Decision(each["threshold"]).verdicts(np.array([each["score"]]))[0]]
    if share:
        assert 0.8 * share < np.mean([each["verdict"] == "ambiguous" for each in verdicts]) <= 1.05 * share
    else:
        assert {each["threshold"] for each in verdicts} == {load_model(model_folder).decision.threshold}


def test_train_sets_the_ceiling_unless_the_threshold_is_fixed(tmp_path):
    train = "train", write_kyoto(tmp_path / "k.txt", 1500), "--member", "naive-bayes", "--model"
    assert invoke_json(*train, tmp_path / "a", "--ambiguous-share", 0.02)["held_out"]["ambiguous_share"] <= 0.02
    assert load_model(tmp_path / "a").decision.ambiguous_share == 0.02
    invoke(*train, tmp_path / "b", "--threshold", 0.02)
    (path := tmp_path / "later.txt").write_text(as_rows(unclear(1000)))
    invoke("run", path, "--model", tmp_path / "b", "--out", tmp_path / "out", "--label-budget", 0)
    assert {each["threshold"] for each in read_lines(tmp_path / "out")} == {0.02}
    assert (
        "choose one" in invoke(*train, tmp_path / "c", "--threshold", 0.2, "--ambiguous-share", 0.1, fails=True).stderr
    )
