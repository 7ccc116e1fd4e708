"""Each library's own checks run with one quick member. The default ensemble runs in the other tests."""

import pickle

import pandas as pd
from river import checks, datasets, evaluate, metrics
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import detector
from tests.made_up_tables import cic_rows, write_rows


def test_scikit_learns_checks():
    check_estimator(detector.DetectorClassifier(members=("decision-tree",)), on_skip=None)


def test_rivers_checks():
    checks.check_estimator(detector.RiverClassifier(**next(detector.RiverClassifier._unit_test_params())))


def test_a_frame_with_text_is_cross_validated_and_saved(tmp_path):
    frame = pd.read_csv(path := write_rows(tmp_path / "flows.csv", cic_rows(400)), encoding_errors="replace")
    labels = frame.pop(" Label").where(lambda label: label == "BENIGN", "ATTACK")
    assert cross_val_score(detector.DetectorClassifier(), frame, labels, cv=2).mean() > 0.95
    fitted = pickle.loads(pickle.dumps(detector.DetectorClassifier().fit(frame, labels)))
    assert "Source IP" not in fitted.detector_.features
    fitted.detector_.save(tmp_path / "model")
    alarms = detector.load(tmp_path / "model").score(path).score > 0.5
    assert alarms.tolist() == (fitted.predict(frame) == "ATTACK").tolist()


def test_it_learns_one_at_a_time():
    model = detector.RiverClassifier(grace_period=100, members=("random-forest",))
    assert evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.85


def test_keys_need_not_be_plain_names():
    model = detector.RiverClassifier(members=("decision-tree",))
    for size in range(50):
        model.learn_one({0: size, " port": 80}, size < 20)
    assert [model.predict_one({0: size, " port": 80}) for size in (3, 45)] == [True, False]
