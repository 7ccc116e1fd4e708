"""Models and inputs that several benchmarks share."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path
from uuid import uuid4

from detector.models.storage import save_model
from detector.training.train import train
from producers.core.batch import Batch
from producers.reader import Reader
from tests.support import DATA

JANUARY = ("kyoto/2015-01-a.tsv.gz", "kyoto/2015-01-b.tsv.gz")
FEBRUARY = "kyoto/2015-02.tsv.gz"
FULL_DAY = "kyoto/2015-01-01-full-day.csv.gz"


@cache
def _scratch_root():
    folder = Path(tempfile.mkdtemp(prefix="detector-bench-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def scratch(name=""):
    """A fresh path that is removed when the benchmark ends."""
    return _scratch_root() / f"{uuid4().hex[:8]}{name}"


@cache
def sessions(*names):
    return Batch.concat(list(Reader([DATA / name for name in names]).batches()))


@cache
def trained(*names, seed=0):
    """The folder of a default model."""
    save_model(train(sessions(*names), seed=seed), folder := scratch())
    return folder


def write_json_lines(lines):
    path = scratch(".jsonl")
    path.write_bytes(b"\n".join(lines) + b"\n")
    return path


def print_row(*cells):
    print("|", " | ".join(f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_head(*headings):
    """Begins a Markdown table."""
    print()
    print_row(*headings)
    print_row(*["---"] * len(headings))
