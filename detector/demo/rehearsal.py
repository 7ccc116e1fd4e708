"""Compiling the scoring kernels on another core, while the first run compiles those that read logs."""

import numpy as np

from detector.learning.policy import LearningPolicy
from detector.stream.worker import Worker
from detector.training.train import train
from producers.core.schemas import FLOW
from producers.records.parse import batch_of


class _Nowhere:
    def write(self, stream: str, lines: bytes) -> None:
        pass

    def flush(self) -> None:
        pass


def rehearse() -> None:
    """Train on a few meaningless sessions and score them, which leaves the kernels in Numba's cache."""
    required, random = [field.name for field in FLOW.fields if field.required], np.random.default_rng(0)
    batch = batch_of(FLOW, [dict.fromkeys(required, random.random() + n % 2) | {"label": n % 2} for n in range(100)])
    Worker(train(batch), _Nowhere(), LearningPolicy(), slim=False, saved=None, now=0).process(batch, 0)
