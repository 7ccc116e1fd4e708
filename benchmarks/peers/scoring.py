"""Scoring parsed sessions with what `export` saved. It uses nothing of ours, and validates nothing."""

import json
from itertools import chain
from operator import itemgetter
from pathlib import Path

import numpy as np
import orjson

BATCH = 4096
VERDICTS = ("benign", "ambiguous", "malicious")
PRODUCER = {"enable.idempotence": True, "compression.type": "lz4", "linger.ms": 5}
CONSUMER = {"fetch.queue.backoff.ms": 10}


def scorer(folder, library):
    """A function from a list of sessions to their scores."""
    layout = json.loads(Path(folder, "layout.json").read_text())
    mean, factor = np.float32(layout["mean"]), 1 / np.float32(layout["spread"])
    numbers, width = itemgetter(*layout["numbers"]), len(layout["numbers"])
    words = [(field, word) for field, known in layout["categories"].items() for word in known]
    columns = {field: _Columns() for field in layout["categories"]}
    for column, (field, word) in enumerate(words, width):
        columns[field][word] = column
    predict = _onnx(folder) if library == "onnx" else _scikit_learn(folder)

    def score(sessions):
        features = np.zeros((len(sessions), len(mean) + 1), np.float32)  # the last column takes unknown words
        values = np.fromiter(chain.from_iterable(map(numbers, sessions)), np.float32, len(sessions) * width)
        features[:, :width] = np.log1p(values).reshape(-1, width)
        for field, column_of in columns.items():
            features[np.arange(len(sessions)), [column_of[session[field]] for session in sessions]] = 1
        return predict((features[:, :-1] - mean) * factor)

    score.threshold = layout["threshold"]
    return score


def verdicts(score, sessions):
    """The name and the JSON of each session's verdict."""
    scores = score(sessions)
    codes = (scores >= score.threshold).astype(int) + (scores > 1 - score.threshold)
    for session, value, code in zip(sessions, scores.tolist(), codes.tolist(), strict=True):
        yield VERDICTS[code], orjson.dumps({"verdict": VERDICTS[code], "score": value, "session": session})


class _Columns(dict):
    def __missing__(self, word):
        self[word] = self.get(word.lower(), -1)
        return self[word]


def _onnx(folder):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(Path(folder, "members.onnx"), options)
    return lambda features: session.run(None, {"features": features})[0][:, 0]


def _scikit_learn(folder):
    """Members of the same kinds and sizes as ours."""
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.neural_network import MLPClassifier
    from sklearn.tree import DecisionTreeClassifier

    unfitted = (
        DecisionTreeClassifier(min_samples_leaf=3, max_leaf_nodes=256),
        RandomForestClassifier(16, min_samples_leaf=2, max_leaf_nodes=256, max_features=0.3),
        HistGradientBoostingClassifier(learning_rate=0.2, max_iter=50, max_leaf_nodes=64, early_stopping=False),
        MLPClassifier((16,), early_stopping=True),
    )
    training = np.load(Path(folder, "training.npz"))
    members = [each.fit(training["features"], training["labels"]) for each in unfitted]
    return lambda features: np.mean([member.predict_proba(features)[:, 1] for member in members], axis=0)
