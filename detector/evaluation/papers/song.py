"""The experiments of Song, Fan, Chang and Park (2020), "Reconstructing Classification ... by Embracing Ambiguity"."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit

from detector.evaluation.confusion import Confusion, share
from detector.evaluation.distribution import Distribution
from detector.evaluation.papers.repeats import averaged
from detector.evaluation.tally import Tally
from detector.models.decision import Decision, as_written
from detector.models.fusion import Average, Majority
from detector.models.model import Model, Scores
from detector.training.folds import TrainingSet, at_most
from detector.training.presets import SONG, Recipe
from detector.training.sample import distinct_labelled, sample_sessions
from detector.training.song import balanced
from detector.training.threshold import PAPER_THRESHOLD, ambiguous_shares, choose_threshold
from detector.training.train import train
from producers.arrays import Floats, Ints
from producers.core.batch import Batch
from producers.core.places import LINE, ORIGIN
from producers.core.schema import UNKNOWN_ATTACK
from producers.core.schemas import KYOTO
from producers.errors import InputError

FEWEST_SESSIONS = 200
MOST_UNKNOWN = 10_000

_TREES_AT_ONCE = 50


@dataclass(frozen=True)
class Protocol:
    """The paper's, but for the size of the sample and the repeated split."""

    sessions: int = 40_000
    splits: int = 5
    folds: int = 10
    trees: int = 1000

    @property
    def steps(self) -> int:
        return self.splits + self.folds + 2


@dataclass(frozen=True)
class SongResults:
    summary: dict[str, Any]
    tally: Tally
    """It counts the test sessions of all splits."""
    members: dict[str, Distribution]
    threshold_search: tuple[Floats, Floats]
    """`ambiguous_shares` of the cross-validated scores of the first split's training sessions."""


def reproduce_song(
    batches: Iterable[Batch],
    only_unknown: Iterable[Batch] = (),
    seed: int = 0,
    protocol: Protocol = Protocol(),
    advance: Callable[[], object] = lambda: None,
    recipe: Recipe = SONG,
) -> SongResults:
    """Of `only_unknown`, just the unknown attacks are used. `advance` is called `protocol.steps` times."""
    unknown: list[Batch] = []
    sessions = _sample(_setting_aside(batches, unknown), protocol.sessions, seed)
    for _ in _setting_aside(only_unknown, unknown):
        pass
    splitter = StratifiedShuffleSplit(protocol.splits, test_size=0.3, random_state=seed)
    splits = [tuple(map(sessions.take, rows)) for rows in splitter.split(sessions.labels, sessions.labels)]
    figures, tally, members = [], Tally(), {name: Distribution() for name in recipe.names}
    for training, test in splits:
        scores = train(training, recipe, seed).score(test)
        figures.append(_figures(scores, test.labels, recipe.names))
        tally.add(test, scores)
        for distribution, votes in zip(members.values(), scores.ensemble.votes, strict=True):
            distribution.add(votes, test.labels)
        advance()

    data = TrainingSet.of(splits[0][0], recipe, np.random.default_rng(seed))
    votes, fold_of = data.held_out_votes(recipe, seed, protocol.folds, advance)
    held_out = Average().fuse(votes)
    unsure = np.flatnonzero(Decision(PAPER_THRESHOLD).is_ambiguous(held_out))
    importances = {}
    for name, columns in (("full", np.arange(len(held_out))), ("ambiguous", unsure)):
        importances[name] = _importances(data, columns, protocol.trees, seed)
        advance()
    summary = {
        "paper": "song",
        "sessions": len(sessions),
        "features": len(data.encoder.names),
        "splits": protocol.splits,
        "folds": protocol.folds,
        "trees": protocol.trees,
        "threshold": PAPER_THRESHOLD,
        "searched_threshold": choose_threshold(held_out, data.labels),
        **averaged(figures),
        "cross_validated_auc": {
            name: _auc_by_fold(row, data.labels, fold_of) for name, row in zip(recipe.names, votes, strict=True)
        },
        "importances": importances,
        "unknown_attacks": _each_score(train(sessions, recipe, seed), Batch.concat(unknown)) if unknown else [],
    }
    return SongResults(summary, tally, members, ambiguous_shares(held_out, data.labels))


def _setting_aside(batches: Iterable[Batch], unknown: list[Batch]) -> Iterator[Batch]:
    """Passes the batches on, and keeps their unknown attacks, which a sample would lose."""
    for batch in batches:
        if batch.schema is not KYOTO:
            raise InputError(f"the paper's experiments are on kyoto sessions, and these are {batch.schema.name}")
        rows = np.flatnonzero(batch.families == UNKNOWN_ATTACK)[: MOST_UNKNOWN - sum(map(len, unknown))]
        if len(rows):
            unknown.append(Batch.concat([batch.take(rows)]))
        yield batch


def _sample(batches: Iterable[Batch], size: int, seed: int) -> Batch:
    sessions, random = distinct_labelled(sample_sessions(batches, seed=seed)), np.random.default_rng(seed)
    rows = balanced(sessions, random)
    if len(rows) < FEWEST_SESSIONS:
        raise InputError(f"the experiments need {FEWEST_SESSIONS // 2} distinct sessions of each class")
    return sessions.take(rows[at_most(size, sessions.labels[rows], random)])


def _figures(scores: Scores, labels: Ints, members: tuple[str, ...]) -> dict[str, Any]:
    ensemble, unsure = scores.ensemble.score, scores.unsure
    confusions = {
        "full": Confusion.of(ensemble, labels),
        "confident": Confusion.of(ensemble[~unsure], labels[~unsure]),
        "ambiguous": Confusion.of(ensemble[unsure], labels[unsure]),
        "resolved": Confusion.of(scores.final[unsure], labels[unsure]),
        "final": Confusion.of(scores.final, labels),
        "majority_vote": Confusion.of(Majority().fuse(scores.ensemble.votes), labels),
    }
    votes = zip(members, scores.ensemble.votes, strict=True)
    return {name: confusion.rates() for name, confusion in confusions.items()} | {
        "ambiguous_share": unsure.mean(),
        "errors_in_ambiguous": share(confusions["ambiguous"].errors, confusions["full"].errors),
        "resolver_gain": share(confusions["ambiguous"].errors - confusions["resolved"].errors, unsure.sum()),
        "test_auc": {name: roc_auc_score(labels, row) for name, row in votes},
    }


def _auc_by_fold(votes: Floats, labels: Ints, fold_of: Ints) -> dict[str, float]:
    areas = [roc_auc_score(labels[fold_of == fold], votes[fold_of == fold]) for fold in np.unique(fold_of)]
    return {"mean": float(np.mean(areas)), "std": float(np.std(areas))}


def _importances(data: TrainingSet, columns: Ints, trees: int, seed: int) -> dict[str, float]:
    """The mean decrease in impurity, largest first. The forest is grown in parts, so that it need not fit in memory."""
    if len(np.unique(data.labels[columns])) < 2:
        return {}
    features, total = data.scaled(columns).T, np.zeros(len(data.encoder.names))
    for first in range(0, trees, _TREES_AT_ONCE):
        size = min(_TREES_AT_ONCE, trees - first)
        forest = RandomForestClassifier(size, n_jobs=-1, random_state=seed + first)
        total += forest.fit(features, data.labels[columns]).feature_importances_ * size / trees
    return {data.encoder.names[row]: float(total[row]) for row in np.argsort(-total, kind="stable")}


def _each_score(model: Model, sessions: Batch) -> list[dict[str, Any]]:
    scores, places = model.score(sessions), sessions.places
    columns = (places.table[:, ORIGIN], places.table[:, LINE], as_written(scores.ensemble.score), scores.final)
    return [
        {"source": places.origins[origin].source, "line": line, "ensemble_score": ensemble, "score": final}
        for origin, line, ensemble, final in zip(*(column.tolist() for column in columns), strict=True)
    ]
