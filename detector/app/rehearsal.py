"""Compiling on every core after a fresh install.

A run compiles each kernel when it first needs it, one after another. A rehearsal runs a later stage on made-up data in
another process meanwhile, which leaves that stage's kernels in the cache. Each imports only what it uses.
"""

import gc
import logging
import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import TYPE_CHECKING, cast

import numba
import numpy as np
import orjson

from detector.learning.trainer import start_deaf_to_interrupts
from producers.compiling import PROGRESS
from producers.site.settings import SiteSettings

if TYPE_CHECKING:
    from detector.models.model import Model
    from producers.core.batch import Batch

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def rehearse_reading() -> None:
    from producers.reader import Reader
    from producers.simulator import conn_log, simulate

    with TemporaryDirectory(prefix="detector-") as folder:
        (log := Path(folder, "conn.log")).write_bytes(conn_log(simulate(1)))
        for batch in Reader([log], site=SiteSettings(detect=False)).batches():
            batch.json_lines()


def rehearse_detections() -> None:
    from producers.core.connections import CONNECTION, INSIDE, OUTSIDE
    from producers.site.site import Site

    connections = np.zeros(10, CONNECTION)
    connections["start"], connections["source"]["low"], connections["destination"]["low"] = 1e9, 1, 2
    connections["source_side"], connections["destination_side"] = INSIDE, OUTSIDE
    Site().observe(connections)


def rehearse_training() -> "Model":
    from detector.training.train import train

    return train(_made_up_sessions())


def warm_up_trainer() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    rehearse_training()


def rehearse_scoring(folder: Path | None = None) -> None:
    """With the model for sensor logs in this folder, or else one that is trained on the spot."""
    from detector.learning.policy import LearningPolicy
    from detector.models.storage import load_model
    from detector.stream.ports import Sink
    from detector.stream.worker import Worker

    model = load_model(folder) if folder else rehearse_training()
    nowhere = cast(Sink, SimpleNamespace(write=lambda _stream, _lines: None))
    Worker(model, nowhere, LearningPolicy(), slim=False, saved=None, now=0).process(_made_up_sessions(), 0)


def _made_up_sessions() -> "Batch":
    from producers.core.schemas import FLOW
    from producers.records.parse import batch_of

    words = {"protocol": "tcp", "outcome": "answered"}
    required = [field.name for field in FLOW.fields if field.required]
    return batch_of(FLOW, [dict.fromkeys(required, n / 100) | words | {"label": n % 2} for n in range(100)])


@contextmanager
def rehearsing_for(model: Path | None) -> Iterator[None]:
    """Within this block, a run over files that finds the cache empty starts its rehearsals."""
    plans: list[list[Callable[[], None]]] = [[rehearse_detections, rehearse_scoring]]
    if model:
        plans = [[rehearse_reading], [rehearse_detections, partial(rehearse_scoring, model)]] * _is_for_flows(model)
    spawn = multiprocessing.get_context("spawn")
    helpers = [spawn.Process(target=_rehearse, args=(plan,), name="detector-rehearsal", daemon=True) for plan in plans]

    def start() -> None:
        for helper in helpers if numba.config.NUMBA_DEFAULT_NUM_THREADS > 1 else ():
            start_deaf_to_interrupts(helper)

    PROGRESS.on_empty_cache = start
    try:
        yield
    finally:
        PROGRESS.on_empty_cache = None
        for helper in filter(spawn.Process.is_alive, helpers):
            helper.kill()


def _is_for_flows(model: Path) -> bool:
    """Loading the model would compile the first kernels, so this only peeks at it."""
    try:
        return bool(orjson.loads((model / "manifest.json").read_bytes())["content"]["base"]["schema_name"] == "flow")
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _rehearse(plan: list[Callable[[], None]]) -> None:
    logging.disable()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with suppress(Exception):  # the run itself meets any fault that matters, and reports it
        for rehearsal in plan:
            rehearsal()
