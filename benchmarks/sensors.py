"""A baseline model's verdicts on public captures, and the two sensors' agreement.

Each capture's first half, unlabelled and with its attacks left in, is the baseline. Its second half is scored, from
a file of its own, so its windows start empty.
"""

from functools import cache

import numpy as np

from benchmarks.common import print_head, print_row, scratch
from benchmarks.incidents import baseline_model
from detector.models.model import AMBIGUOUS, BENIGN, MALICIOUS
from detector.models.storage import load_model
from tests.producers.sensor_logs import halves, matching_rows, read_all
from tests.support import DATA, detector_json

LABELS = 200
SEEDS = range(3)
LABELLED = sorted((DATA / "zeek/labelled").iterdir())


@cache
def split(path, seed):
    """The first half's model, and the second half."""
    first, second = halves(path, scratch())
    return baseline_model(first, seed), second


def spread(shares):
    """The first seed's share, and the range over all of them."""
    low, high = min(shares), max(shares)
    return f"{shares[0]:.2%}" + (f" ({low:.2%} to {high:.2%})" if low < high else "")


def name_of(path):
    return path.name.split(".")[0]


def cold_start():
    print_head("capture", "attacks", "malicious", "malicious or ambiguous", "benign", "malicious", "ambiguous")
    for path in LABELLED:
        sessions = read_all(*split(path, 0)[1])
        verdicts = np.array([load_model(split(path, seed)[0]).score(sessions).verdicts for seed in SEEDS])
        attacks, benign = verdicts[:, sessions.labels == 1], verdicts[:, sessions.labels == 0]
        shares = attacks == MALICIOUS, attacks != BENIGN, benign == MALICIOUS, benign == AMBIGUOUS
        cells = [spread(each.mean(axis=1)) if each.size else "" for each in shares]
        print_row(name_of(path), attacks.shape[1], *cells[:2], benign.shape[1], *cells[2:])


def with_labels():
    """Test-then-train over the whole second half, so the sessions before the labels came count too."""
    print_head("capture", "labels", "recall", "false positives", "recall with no labels", "false positives")
    for path in (path for path in LABELLED if "normal" in path.name):
        second = split(path, 0)[1]
        budget = "--stream", "--label-budget", LABELS / len(read_all(*second)), "--label-delay", 0
        learned = [detector_json("evaluate", *second, "--model", split(path, seed)[0], *budget) for seed in SEEDS]
        results = learned, [each["frozen"] for each in learned]
        rates = [spread([run[name] for run in runs]) for runs in results for name in ("recall", "false_positive_rate")]
        print_row(name_of(path), learned[0]["labels_used"], *rates)


def agreement():
    print_head("baseline from", "matching flows", "same verdict", "not benign to either", "same verdict")
    paths = DATA / "paired/conn.log.gz", DATA / "paired/eve.json.gz"
    logs = [read_all(path) for path in paths]
    matching = [log.take(rows) for log, rows in zip(logs, matching_rows(*logs), strict=True)]
    for path in paths:
        models = [load_model(split(path, seed)[0]) for seed in SEEDS]
        zeek, suricata = (np.array([model.score(each).verdicts for model in models]) for each in matching)
        same, notable = zeek == suricata, (zeek != BENIGN) | (suricata != BENIGN)
        overall, of_notable = spread(same.mean(axis=1)), spread(same.mean(axis=1, where=notable))
        print_row(path.name, same.shape[1], overall, notable[0].sum(), of_notable)


def main():
    for measure in (cold_start, with_labels, agreement):
        measure()


if __name__ == "__main__":
    main()
