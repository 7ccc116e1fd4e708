"""The report of `detector evaluate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from plotly.graph_objects import Scatter

from detector.evaluation import importance, plots
from detector.evaluation.evaluate import Evaluation
from detector.evaluation.page import Headline, Page, file_names
from detector.evaluation.plots import PERCENT, Chart
from detector.evaluation.tables import RATES, Table, evaluation_tables, percent
from detector.evaluation.tally import Tally
from detector.learning.outcomes import PROMOTED, WITHDRAWN
from detector.learning.policy import LearningPolicy

_HEADLINES = ("accuracy", "balanced_accuracy", "recall", "false_positive_rate")


def evaluation_page(evaluation: Evaluation, paths: Sequence[Path]) -> Page:
    model, tally, summary = evaluation.model, evaluation.tally, evaluation.summary()
    rivals = {"frozen": evaluation.frozen.final} if evaluation.frozen else {}
    recalls = {family: each["recall"] for family, each in summary["families"].items()}
    charts = plots.quality(tally.final, tally.mean_threshold, recalls, rivals | {"ensemble alone": tally.ensemble})
    charts.append(plots.ambiguity_trade(tally.final, (summary["ambiguous_share"], summary["confident_error"])))
    frozen = summary.get("frozen")
    headlines = [
        Headline(RATES[rate], percent(summary[rate]), f"frozen: {percent(frozen[rate])}" if frozen else "")
        for rate in _HEADLINES
    ]
    return Page(
        f"Evaluation of model {model.name}",
        f"The model scored {tally.sessions:,} {model.base.schema_name} sessions from {file_names(paths)}. "
        f"{_manner(evaluation.learning)} "
        "A session counts as an alarm when its score is above 0.5, even if its verdict was ambiguous.",
        [*headlines, Headline("Ambiguous verdicts", percent(summary["ambiguous_share"]))],
        {
            "Results": evaluation_tables(summary),
            "Over time": [_over_time(evaluation), *_changes(evaluation)],
            "Scores": [*charts, _importances(evaluation)],
        },
    )


def _manner(learning: LearningPolicy | None) -> str:
    if not learning:
        return "It did not learn."
    budget = learning.replay_budget if learning.label_budget is None else learning.label_budget
    return (
        f"It learned as it went, from the labels of up to {100 * budget:g}% of them. "
        f"Each label came {learning.label_delay:,} sessions late."
    )


def _changes(evaluation: Evaluation) -> list[Table]:
    rows = [
        (str(each.number), f"{each.evidence['sessions']:,}", each.outcome, each.evidence["why"])
        for each in evaluation.history.generations
        if each.outcome in (PROMOTED, WITHDRAWN)
    ]
    headings = ("Generation", "After sessions", "Outcome", "Why")
    return [Table("Retrains that changed what serves", headings, rows, wide=True, prose=True)] if rows else []


def _importances(evaluation: Evaluation) -> Chart:
    model, sample = evaluation.model, evaluation.sample
    rises = importance.permutation_importances(
        lambda features: model.decide(model.base.consider(features)).final,
        model.base.encoder.rows,
        sample.features,
        sample.labels,
    )
    note = f"{importance.NOTE} For the model as trained, on {len(sample.labels):,} of these sessions."
    return Chart("Importances", plots.bars(rises, "Rise in error", ".3f"), note)


def _over_time(evaluation: Evaluation) -> Chart:
    traces = [_accuracy(evaluation.tally, "learning" if evaluation.frozen else "model", plots.BLUE)]
    note = f"Each point is {evaluation.tally.timeline.length:,} sessions, in the order that they were read."
    if evaluation.frozen:
        began = {
            outcome: [each.evidence["sessions"] for each in evaluation.history.generations if each.outcome == outcome]
            for outcome in (PROMOTED, WITHDRAWN)
        }
        traces = [
            _accuracy(evaluation.frozen, "frozen", plots.ORANGE),
            *traces,
            _marks(began[PROMOTED], "promotion", "triangle-up", plots.GREEN, 0.03),
            _marks(began[WITHDRAWN], "withdrawal", "triangle-down", plots.PURPLE, 0.03),
            _marks(evaluation.history.drift_alarms, "drift alarm", "x", plots.BLACK, 0.09),
        ]
        note += "" if evaluation.history.drift_alarms else " No drift alarm was raised."
    x = {"title_text": "Sessions", "range": [0, evaluation.tally.sessions]}
    y = {"title_text": "Accuracy", "domain": [0.14 if evaluation.frozen else 0, 1], **PERCENT}
    strip = {"domain": [0, 0.12], "range": [0, 0.12], "visible": False}
    drawn = plots.figure(traces, x | {"anchor": "free", "position": 0}, y, yaxis2=strip, margin_b=50)
    return Chart("Accuracy over time", drawn, note, wide=True)


def _accuracy(tally: Tally, name: str, colour: str) -> Any:
    counts, length = tally.timeline.counts, tally.timeline.length
    held = np.flatnonzero(counts.any(axis=1))
    middles = (held * length + np.minimum((held + 1) * length, tally.sessions)) / 2
    passed, _, _, caught = counts[held].T
    return Scatter(
        x=middles, y=(passed + caught) / counts[held].sum(axis=1), name=name, line_color=colour, mode="lines"
    )


def _marks(sessions: list[int], name: str, symbol: str, colour: str, height: float) -> Any:
    marker = {"symbol": symbol, "color": colour, "size": 10}
    return Scatter(
        x=sessions, y=[height] * len(sessions), yaxis="y2", mode="markers", marker=marker, name=name, hoverinfo="x+name"
    )
