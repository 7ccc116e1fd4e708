"""Training, saving, loading and scoring. Scoring never imports scikit-learn or pandas."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from detector.api.sessions import batches_in, paths_in
from detector.api.verdicts import Verdicts
from detector.evaluation.tally import Tally
from detector.explanation import explain
from detector.models.model import VERDICTS, Model
from detector.models.storage import load_model, save_model
from producers.arrays import Array
from producers.core.batch import Batch
from producers.core.places import LINE, Rejection
from producers.errors import InputError, listing
from producers.inputs.tables.frames import columns_of

if TYPE_CHECKING:
    from detector.training.presets import Recipe

log = logging.getLogger(__name__)

_SCORED_AT_ONCE = 16_384
"""So that the features stay in the processor's cache."""


@dataclass(frozen=True, repr=False)
class Detector:
    """A trained model. Its methods take a path, a list of paths, a pandas or polars DataFrame, a dict or many.

    >>> rows = [{"bytes": size, "port": 80 + size % 3, "kind": "scan" if size < 40 else "ok"} for size in range(99)]
    >>> model = train(rows, label_column="kind", benign="ok", use="bytes")
    >>> [each.verdict for each in model.score([{"bytes": 5, "port": 80}, {"bytes": 90, "port": 80}])]
    ['malicious', 'benign']
    >>> model.features, model.evaluate(rows)["accuracy"]
    (['bytes', 'port'], 1.0)
    """

    model: Model

    @property
    def features(self) -> list[str]:
        """The columns that it learned from."""
        return list(self.model.base.encoder.rows)

    def score(self, data: Any) -> Verdicts:
        """A verdict for each session. A bad row raises `InputError`, but in a file it is listed in `rejected`."""
        codes, scores, lines = (list[Array]([np.empty(0, kind)]) for kind in (np.int8, np.float64, np.int64))
        rejected: list[Rejection] = []
        for batch in self._batches(data, rejected, labels=False):
            scored = self.model.score(batch)
            codes.append(scored.verdicts)
            scores.append(scored.final)
            lines.append(batch.places.table[:, LINE])
        score = np.concatenate(scores)
        is_pandas = hasattr(data, "iloc") and data.ndim == 2
        index = np.concatenate(lines) if paths_in(data) else data.index if is_pandas else range(len(score))
        return Verdicts(np.array(VERDICTS, object)[np.concatenate(codes)], score, index, tuple(rejected))

    def evaluate(self, data: Any) -> dict[str, Any]:
        """Accuracy, recall and the other figures of `detector evaluate --json`, on labelled sessions."""
        tally = Tally()
        for batch in self._batches(data, []):
            tally.add(batch, self.model.score(batch))
        if not tally.final.counts.any():
            raise InputError(f"no session has a label that we know in {self.model.base.schema.label_field!r}")
        return tally.summary()

    def explain(self, data: Any) -> list[str]:
        """For each session, a sentence on what drove its score. Each takes a few milliseconds."""
        return [each.reason for batch in self._batches(data, []) for each in explain(self.model, batch)]

    def save(self, folder: str | Path) -> None:
        """Write a folder that `load` and the command line's `--model` read."""
        save_model(self.model, Path(folder).expanduser())

    def __repr__(self) -> str:
        accuracy = self.model.notes.get("held_out", {}).get("accuracy")
        measured = f"; {accuracy:.2%} accurate on held-out sessions" if accuracy else ""
        return f"<Detector {self.model.name} of {listing(self.features, 3)}{measured}>"

    def _batches(self, data: Any, rejected: list[Rejection], labels: bool = True) -> Iterator[Batch]:
        for batch in batches_in(data, self.model.base.schema, labels):
            rejected += batch.rejected
            for first in range(0, len(batch), _SCORED_AT_ONCE):
                yield batch.take(slice(first, first + _SCORED_AT_ONCE))
        if rejected:
            log.warning("left out %d bad records, the first at %s", len(rejected), rejected[0])


def train(
    data: Any,
    label_column: str | None = None,
    benign: Any = (),
    ignore: str | Iterable[str] = (),
    *,
    use: str | Iterable[str] = (),
    preset: "str | Recipe" = "default",
    max_sessions: int | None = None,
    seed: int = 0,
) -> Detector:
    """Train on labelled sessions, as `detector train` does with the options of the same names.

    Kyoto, KDD and labelled Zeek logs need only `data`. For a table of your own, name its `label_column`, and the
    label or labels that mean `benign`. Raises `InputError` with what to change.
    """
    from detector.training import train as training
    from detector.training.presets import PRESETS
    from detector.training.sample import sample_sessions
    from detector.training.table import TableChoices, read_columns, read_tables

    if isinstance(preset, str) and preset not in PRESETS:
        raise InputError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
    if not isinstance(label_column, str | int | None):
        raise InputError("label_column is the name of a column of the data; for X and y apart, use DetectorClassifier")
    choices = TableChoices(str(label_column), _listed(benign), *([*map(str, _listed(each))] for each in (ignore, use)))
    if label_column is None:
        if choices.benign or choices.ignore or choices.use:
            raise InputError("benign, ignore and use go with label_column")
        sessions = sample_sessions(batches_in(data), max_sessions, seed)
    elif paths := paths_in(data):
        sessions = read_tables(paths, choices, max_sessions, seed)
    else:
        sessions = read_columns(columns_of(data), choices, max_sessions, seed)
    return Detector(training.train(sessions, PRESETS[preset] if isinstance(preset, str) else preset, seed))


def load(folder: str | Path) -> Detector:
    """A model that `Detector.save` or `detector train` wrote. No code in the folder is ever run."""
    return Detector(load_model(Path(folder).expanduser()))


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
