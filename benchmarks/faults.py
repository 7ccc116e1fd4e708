"""A million records through every kind of fault, four times each, with a separate verifier's counts."""

import logging
import random
from collections import defaultdict

from benchmarks.common import print_head, print_row, scratch
from detector.models.storage import save_model
from detector.training.train import train
from producers.core.schemas import KYOTO
from producers.records.parse import batch_of
from tests.faults.deployment import FAULTS, Deployment
from tests.made_up import kyoto_sessions

RECORDS, RATE, ROUNDS, SEED = 1_200_000, 2000, 4, 1


def main():
    logging.getLogger("librdkafka").disabled = True  # it logs each attempt to reach a broker that we have killed
    (folder := scratch()).mkdir()
    save_model(train(batch_of(KYOTO, kyoto_sessions(1500))), folder / "model")
    draw, recoveries = random.Random(SEED), defaultdict(list)
    with Deployment(folder, folder / "model", RECORDS, RATE, SEED) as deployment:
        deployment.start()
        for _ in range(ROUNDS):
            for fault in draw.sample(FAULTS, len(FAULTS)):
                recoveries[fault].append(deployment.suffer(fault))
        result = deployment.finish()
    print_head("fault", "times", "longest until all had caught up, s")
    for fault in FAULTS:
        print_row(fault.replace("_", " "), len(recoveries[fault]), f"{max(recoveries[fault]):.0f}")
    wrong = result.pop("wrong")
    print_head(*result, *wrong)
    print_row(*result.values(), *wrong.values())
    if any(wrong.values()):
        raise SystemExit("the verifier found harm")


if __name__ == "__main__":
    main()
