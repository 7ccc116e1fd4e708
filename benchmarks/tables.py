"""A user's own table: accuracy beside scikit-learn's histogram boosting, and the speed from file or frame to verdict.

`python -m benchmarks.tables [accuracy|speed] [SPLITS]`. Each split is a random 70% to train on and 30% to test.
"""

import sys
import time

import duckdb
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

import detector
from benchmarks.common import print_head, print_row, scratch
from tests.support import DATA, detector_json

TABLES = {  # the label column, its benign value, and what the boosting must not see
    "cic-ids2017-sample-78col.csv.gz": ("Label", "BENIGN", []),
    "cic-ids2017-reduced-20col.csv.gz": ("Labelb", 0, []),
    "nf-bot-iot-v2-reduced.csv.gz": ("Label", 0, ["IPV4_SRC_ADDR", "IPV4_DST_ADDR", "Attack", "Dataset"]),
}
SPEED_ROWS = (1_000, 200_000)


def compare(name, seed):
    """Our accuracy and balanced accuracy, and then the boosting's."""
    label, benign, unfair = TABLES[name]
    table = pd.read_csv(DATA / "tables" / name)
    training, testing = train_test_split(table, test_size=0.3, random_state=seed, stratify=table[label] != benign)
    ours = detector.train(training, label, benign, seed=seed).score(testing).score > 0.5

    def features(rows):
        return rows.drop(columns=[label, *unfair]).replace([np.inf, -np.inf], np.nan)

    boosting = HistGradientBoostingClassifier(random_state=seed).fit(features(training), training[label] != benign)
    truth = (testing[label] != benign).to_numpy()
    right = [guess == truth for guess in (ours, boosting.predict(features(testing)))]
    return [figure for each in right for figure in (each.mean(), (each[truth].mean() + each[~truth].mean()) / 2)]


def accuracy(splits=1):
    print_head("table", "splits", "accuracy", "balanced", "boosting's accuracy", "balanced", "worst gap in accuracy")
    for name in TABLES:
        figures = np.array([compare(name, seed) for seed in range(int(splits))])
        print_row(name, splits, *figures.mean(axis=0), (figures[:, 0] - figures[:, 2]).min())


def speed(*_):
    """The 78 columns of CIC-IDS2017, the same rows again and again."""
    table = pd.read_csv(DATA / "tables" / next(iter(TABLES)))
    model = detector.train(table, "Label", "BENIGN")
    model.save(folder := scratch())
    print_head("input", "rows", "to verdict files, rows/s", "scored in Python, rows per CPU second")
    for count in SPEED_ROWS:
        frame = table.iloc[np.arange(count) % len(table)]
        frame.to_csv(csv := scratch(".csv"), index=False)
        duckdb.read_csv(str(csv), sample_size=len(table)).write_parquet(str(parquet := scratch(".parquet")))
        for name, data in {"CSV": csv, "Parquet": parquet, "DataFrame": frame}.items():
            began = time.process_time()
            in_python = round(len(model.score(data)) / (time.process_time() - began))
            run = data is not frame and detector_json("run", data, "--model", folder, "--out", scratch(), "--no-learn")
            print_row(name, count, round(run["sessions"] / run["seconds"]) if run else "", in_python)


if __name__ == "__main__":
    for measure in (accuracy, speed):
        if sys.argv[1:2] in ([], [measure.__name__]):
            measure(*sys.argv[2:])
