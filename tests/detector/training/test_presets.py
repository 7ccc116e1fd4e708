"""The checks that every preset passes, on NSL-KDD since all three accept it."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from detector.evaluation.evaluate import evaluate
from detector.learning.policy import LearningPolicy
from detector.models.storage import load_model, save_model, to_bytes
from detector.training.folds import TrainingSet
from detector.training.members import gaussian_bayes
from detector.training.presets import CHOU, PRESETS, SONG
from detector.training.sample import sample_sessions
from detector.training.train import STEPS, train
from producers.core.schemas import KDD, KYOTO
from producers.errors import InputError
from producers.reader import Reader
from producers.records.parse import batch_of
from tests.made_up import kyoto_sessions


@pytest.fixture(scope="module")
def kdd(data):
    return sample_sessions(Reader([data / "nsl-kdd/KDDTrain+_20Percent.txt.gz"]).batches())


@pytest.fixture(scope="module", params=PRESETS)
def recipe(request):
    return PRESETS[request.param]


@pytest.fixture(scope="module")
def trained(kdd, recipe):
    return train(kdd.take(slice(1500)), recipe, seed=3)


@pytest.fixture(scope="module")
def unseen(kdd):
    return kdd.take(slice(-600, None))


def test_it_learns_despite_constant_columns(trained, unseen):
    assert not unseen.number("num_outbound_cmds").any()
    assert ((trained.score(unseen).final > 0.5) == unseen.labels).mean() > 0.95


def test_the_same_seed_gives_the_same_model(kdd, recipe, trained):
    steps = []
    assert to_bytes(train(kdd.take(slice(1500)), recipe, 3, lambda: steps.append(1))) == to_bytes(trained)
    assert len(steps) == STEPS


def test_a_saved_model_scores_each_session_alone_as_it_did_in_a_batch(trained, unseen, tmp_path):
    save_model(trained, tmp_path)
    loaded = load_model(tmp_path)
    alone = [loaded.score(unseen.take([row])).final[0] for row in range(len(unseen))]
    assert (loaded.name, alone) == (trained.name, trained.score(unseen).final.tolist())


def test_unseen_words_and_values_are_scored(trained, unseen):
    strange = {"service": "gemini", "flag": "??", "protocol_type": "sctp", "src_bytes": 1e17, "num_outbound_cmds": 1e17}
    scores = trained.score_sessions(session | strange for session in unseen.sessions()).ensemble.score
    assert ((scores >= 0) & (scores <= 1)).all()


@pytest.mark.parametrize("recipe", [SONG, CHOU], ids=["song", "chou"], scope="module")
def test_a_papers_model_improves_in_a_stream(trained, data, tmp_path):
    (path := tmp_path / "test.jsonl").write_bytes(
        b"\n".join(sample_sessions(Reader([data / "nsl-kdd/KDDTest+.txt.gz"]).batches(), 3000).json_lines())
    )
    policy = LearningPolicy(label_budget=0.2, label_delay=0, retrain_labels=150)
    summary = evaluate(trained, [path], policy).summary()
    assert summary["retrains"]["promoted"] > 0 == summary["retrains"]["failed"]
    assert summary["accuracy"] > summary["frozen"]["accuracy"]


def test_song_balances_the_classes_and_leaves_out_ports_and_unknown_attacks():
    sessions = kyoto_sessions(600)
    for session in [each for each in sessions if each["label"] == -1][:100]:
        session.update(label=-2, duration=777)
    model = train(batch_of(KYOTO, sessions), SONG)
    base, known = model.base, sum(session["label"] == -1 for session in sessions)
    assert (model.notes["benign"], model.notes["attacks"]) == (known, known)
    assert base.ceiling[base.encoder.names.index("duration")] < 777
    assert not [name for name in base.encoder.names if "port_number" in name]
    assert sum(name.startswith("period=") for name in base.encoder.names) == 5
    assert (base.threshold, base.stacked, base.widens, base.encoder.logarithmic) == (0.2, False, False, False)


def test_chou_repeats_a_small_family_within_one_fold(kdd):
    assert Counter(kdd.families)["U2R"] < 20
    chosen = CHOU.select(kdd, np.random.default_rng(0))
    assert Counter(kdd.families[chosen]) == dict.fromkeys(["benign", "DoS", "Probe", "R2L", "U2R"], 999)
    data = TrainingSet.of(kdd, CHOU, np.random.default_rng(0))
    _, fold_of = data.held_out_votes(replace(CHOU, members={"quick": gaussian_bayes}), 0)
    assert len(fold_of) == 5 * 999 > data.distinct
    assert np.array_equal(fold_of, fold_of[data.session_of])


@pytest.mark.parametrize("recipe", [CHOU], ids=["chou"], scope="module")
def test_chou_has_three_members_on_each_of_three_groups(trained):
    members = trained.base.ensemble.members
    assert [each.member.inputs for each in members] == [9] * 3 + [13] * 3 + [19] * 3
    assert [len(each.member.biases[0]) for each in members[1::3]] == [6, 7, 9]
    assert trained.base.schema is KDD


def test_chou_refuses_a_schema_without_content_features():
    with pytest.raises(InputError, match=r"content features .* kyoto sessions lack"):
        train(batch_of(KYOTO, kyoto_sessions(50)), CHOU)
