import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import detector
from detector.models.storage import load_model
from tests.made_up import kyoto_sessions, write_kyoto
from tests.made_up_tables import cic_rows, write_rows
from tests.support import ROOT


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("python") / "flows.csv", cic_rows(400))


@pytest.fixture(scope="module")
def frame(path):
    return pd.read_csv(path, encoding_errors="replace")


@pytest.fixture(scope="module")
def trained(frame):
    return detector.train(frame, label_column="Label", benign="BENIGN")


def test_a_frame_and_its_file_give_the_same_model_and_scores(path, frame, trained, tmp_path):
    assert detector.train(str(path), "Label", "BENIGN").model.name == trained.model.name
    trained.save(str(tmp_path))
    assert load_model(str(tmp_path)).name == trained.model.name
    expected = detector.load(str(tmp_path)).score([path]).score.tolist()
    forms = frame, frame.iloc[:, -2::-1], frame.astype(str), frame.convert_dtypes(), frame.to_dict("records")
    for form in (*forms, frame.to_dict("list"), iter(forms[-1])):
        assert trained.score(form).score.tolist() == expected
    assert trained.score(frame.iloc[7]).score.tolist() == trained.score(forms[-1][7]).score.tolist() == expected[7:8]


def test_a_result_prints_and_lines_up_with_its_frame(frame, trained):
    attacks = frame[frame[" Label"] != "BENIGN"]
    result = trained.score(attacks)
    assert attacks.join(result.to_pandas())["score"].gt(0.5).all()
    assert re.match(rf"{len(attacks)} sessions: 0 benign, .*\n *{attacks.index[0]}  \w+ +[01]\.\d{{3}}\n", str(result))
    assert [each.verdict for each in result] == result.verdict.tolist()
    assert len(trained.score([])) == len(trained.score(frame[:0])) == 0
    assert "forward: -7 (normally -1 to 8,192)" in trained.explain(attacks[attacks.iloc[:, 8] == -7][:1])[0]


def test_kyoto_frames_with_or_without_names(model, tmp_path):
    sessions, kyoto = kyoto_sessions(200, seed=1), detector.Detector(model)
    nameless = pd.read_csv(write_kyoto(tmp_path / "k.txt", 200, seed=1), sep="\t", header=None)
    for form in (sessions, pd.DataFrame(sessions).rename(columns=str.title), nameless, tmp_path / "k.txt"):
        assert kyoto.score(form).score.tolist() == model.score_sessions(sessions).final.tolist()
    assert (
        detector.train(nameless, preset="song").model.name
        == detector.train(tmp_path / "k.txt", preset="song").model.name
    )
    with pytest.raises(detector.InputError, match="row 1, counting from 0: duration is -2, not a number from 0"):
        kyoto.score([sessions[0], sessions[1] | {"duration": -2}])
    with pytest.raises(detector.InputError, match="no column for flag"):
        kyoto.score(pd.DataFrame(sessions).drop(columns="flag"))


def test_a_kdd_frame_as_scikit_learn_gives_it(data):
    frame = pd.read_csv(data / "nsl-kdd/KDDTest+.txt.gz", header=None, nrows=600)
    as_bytes = frame.astype(object).map(lambda cell: cell.encode() if isinstance(cell, str) else cell)
    model = detector.train(as_bytes[:400])
    assert model.evaluate(frame[400:])["accuracy"] > 0.9
    assert np.array_equal(model.score(as_bytes).score, model.score(frame.iloc[:, :41]).score)


def test_mistakes_are_named(frame, trained):
    for attempt, message in {
        lambda: detector.train(frame): "For a table of your own, give label_column= and benign=",
        lambda: detector.train(frame, frame[" Label"]): "for X and y apart, use DetectorClassifier",
        lambda: detector.train("nowhere.csv"): "nowhere.csv does not exist",
        lambda: trained.score(frame.drop(columns=" Protocol")): "no column for Protocol",
        lambda: trained.score({"bytes": 3}): "its columns are not those that the model learned from",
        lambda: trained.score(frame.assign(**{" mean_bytes": "big"})): "row 0, counting from 0: mean_bytes is big",
        lambda: trained.score(7): "give a path, a DataFrame or dicts",
        lambda: trained.evaluate(frame.drop(columns=" Label")): "no session has a label that we know in 'Label'",
    }.items():
        with pytest.raises(detector.InputError, match=message):
            attempt()


def test_importing_is_free_and_scoring_needs_neither_pandas_nor_scikit_learn(path, trained, tmp_path):
    trained.save(tmp_path)
    program = f"""
import sys, detector
assert "numpy" not in sys.modules
sys.modules["pandas"] = sys.modules["sklearn"] = None
assert len(detector.load({str(tmp_path)!r}).score({str(path)!r})) == 400
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT)
