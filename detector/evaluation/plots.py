"""The plots that the reports share."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np
from plotly.graph_objects import Bar, Figure, Heatmap, Scatter

from detector.evaluation.confusion import Confusion
from detector.evaluation.distribution import Distribution
from detector.learning.reliability import calibration_error, reliability, trades
from producers.arrays import Ints

BLUE, ORANGE, GREEN, PURPLE, BLACK, GREY = COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#1c2330", "#8a93a1")
PERCENT = {"tickformat": ".1~%", "hoverformat": ".2%"}
UNIT = {"range": [-0.01, 1.01]}
BINS = 20

_MOST_BARS = 15
_FALSE_POSITIVE_RATES = np.geomspace(0.001, 1, 301)
"""Where ROC curves are sampled, since the straight line across tied scores is bent on a logarithmic axis."""


class Chart(NamedTuple):
    title: str
    figure: Any
    note: str = ""
    wide: bool = False


def figure(traces: Sequence[Any], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> Any:
    axis = {"gridcolor": "#eceef2", "zeroline": False, "automargin": True, "title_standoff": 10}
    style = {
        "template": "none",
        "colorway": COLOURS,
        "font": {"family": "system-ui, sans-serif", "color": BLACK},
        "margin": {"l": 10, "r": 16, "t": 10, "b": 10},
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom"},
    }
    return Figure(traces).update_layout(style | layout, xaxis=axis | x, yaxis=axis | y)


def bars(values: Mapping[str, float], axis: str, form: str) -> Any:
    """The largest, each with its value in the d3 format `form`."""
    names = sorted(values, key=values.__getitem__)[-_MOST_BARS:]
    texts = [escape(name, quote=False) for name in names]  # plotly reads tags in its text
    trace = Bar(x=[values[name] for name in names], y=texts, orientation="h", texttemplate=f"%{{x:{form}}}")
    trace.update(textposition="outside", constraintext="none", cliponaxis=False, width=min(0.7, len(names) / 7))
    y = {"range": [-0.5, len(names) - 0.5], "type": "category", "dtick": 1, "ticksuffix": "  ", "showgrid": False}
    return figure([trace], {"title_text": axis, "tickformat": form[:-1] + "~" + form[-1]}, y, margin_r=56)


def roc(distributions: Mapping[str, Distribution], title: str = "ROC") -> Chart:
    traces = []
    for name, distribution in distributions.items():
        false_positive_rate, recall, _ = distribution.curves()
        sampled = np.interp(_FALSE_POSITIVE_RATES, false_positive_rate, recall)
        traces.append(Scatter(x=_FALSE_POSITIVE_RATES, y=sampled, name=f"{name} (AUC {distribution.auc:.4f})"))
    x = {"title_text": "False positives", "type": "log", "range": [-3, 0.02], "dtick": 1, **PERCENT}
    drawn = figure(traces, x, {"title_text": "Recall", **PERCENT, **UNIT}, showlegend=True)
    return Chart(title, drawn, "False positives are on a logarithmic scale, since only low rates are of use.")


def precision_recall(distributions: Mapping[str, Distribution]) -> Chart:
    curves = {name: distribution.curves() for name, distribution in distributions.items()}
    traces = [Scatter(x=x, y=y, mode="lines", line_shape="vh", name=name) for name, (_, x, y) in curves.items()]
    axes = {"title_text": "Recall", **PERCENT, **UNIT}, {"title_text": "Precision", **PERCENT}
    return Chart("Precision and recall", figure(traces, *axes))


def histogram(counts: Mapping[str, Ints], threshold: float, logarithmic: bool = True) -> Any:
    """Draw counts of scores in `BINS` bins, with the ambiguous band shaded."""
    centres = (np.arange(BINS) + 0.5) / BINS
    traces = [Bar(x=centres, y=each, name=name) for name, each in counts.items()]
    tallest = max(each.max(initial=1) for each in counts.values())
    scale: dict[str, Any] = {"range": [0, 1.12 * tallest]}  # with room for the band's name
    if logarithmic:
        scale = {"type": "log", "dtick": 1, "range": [-0.3, np.log10(tallest) + 0.4]}
    axes = {"title_text": "Score", **UNIT}, {"title_text": "Sessions", **scale}
    drawn = figure(traces, *axes, bargap=0.1, barmode="group" if logarithmic else "stack")
    band = {"fillcolor": "#f0c24b", "opacity": 0.18, "line_width": 0, "layer": "below"}
    return drawn.add_vrect(threshold, 1 - threshold, annotation_text="ambiguous", annotation_position="top", **band)


def scores_by_class(distribution: Distribution, threshold: float, title: str = "Scores") -> Chart:
    counts = dict(zip(("benign", "attacks"), distribution.histogram(BINS), strict=True))
    note = f"On average, scores from {threshold:.3g} to {1 - threshold:.3g} were ambiguous. The scale is logarithmic."
    return Chart(title, histogram(counts, threshold), note)


def confusion_matrix(confusion: Confusion) -> Chart:
    counts = np.reshape(confusion, (2, 2))
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    texts = [[f"{counts[row, column]:,}<br>{shares[row, column]:.2%}" for column in (0, 1)] for row in (0, 1)]
    cells = {"text": texts, "texttemplate": "%{text}", "textfont_size": 16, "xgap": 3, "ygap": 3, "hoverinfo": "skip"}
    scale = {"zmin": 0, "zmax": 1, "colorscale": ["#f1f5f9", BLUE], "showscale": False}
    trace = Heatmap(z=shares, x=["scored 0.5 or less", "scored above 0.5"], y=["benign", "attack"], **cells, **scale)
    drawn = figure([trace], {"showgrid": False}, {"autorange": "reversed", "ticksuffix": "  ", "showgrid": False})
    return Chart("Confusion matrix", drawn, "Each row is a true class, and its shares add up to 100%.")


def calibration(distribution: Distribution) -> Chart:
    bins = reliability(*distribution.weighted())
    scores, attacks, sizes = zip(*bins, strict=True)
    ideal = Scatter(x=[0, 1], y=[0, 1], mode="lines", line={"color": GREY, "dash": "dot"}, hoverinfo="skip")
    texts = [f"{size:,.0f} sessions" for size in sizes]
    found = Scatter(x=scores, y=attacks, mode="lines+markers", line_color=BLUE, text=texts, name="")
    axes = {"title_text": "Mean score", **UNIT}, {"title_text": "Share of attacks", **PERCENT, **UNIT}
    note = (
        "Sessions in ten equal bins of score. On the dotted line, a score is a true probability. "
        f"The mean distance from it is {calibration_error(bins):.3f}."
    )
    return Chart("Calibration", figure([ideal, found], *axes, showlegend=False), note)


def ambiguity_trade(distribution: Distribution, achieved: tuple[float, float | None]) -> Chart:
    """`achieved` is the ambiguous share and the confident error of the verdicts as they were given."""
    points = trades(*distribution.weighted())
    texts = [f"threshold {each.threshold:g}" for each in points]
    shares, errors = [each.ambiguous_share for each in points], [each.confident_error for each in points]
    curve = Scatter(x=shares, y=errors, mode="lines", line_color=BLUE, text=texts, name="a fixed band")
    marker = {"color": ORANGE, "size": 11}
    given = Scatter(x=achieved[:1], y=achieved[1:], mode="markers", marker=marker, name="these verdicts")
    x = {"title_text": "Ambiguous share", "rangemode": "tozero", **PERCENT}
    y = {"title_text": "Errors among confident verdicts", "rangemode": "tozero", **PERCENT}
    note = "A wider band sends more sessions to review and leaves fewer errors. --ambiguous-share chooses the point."
    return Chart("Ambiguous share and errors", figure([curve, given], x, y), note)


def quality(
    final: Distribution, threshold: float, recalls: Mapping[str, float], rivals: Mapping[str, Distribution]
) -> list[Chart]:
    """What every report shows of the final scores. A plot that needs a class that is not there is left out."""
    curves = {"final score": final, **rivals}
    charts = [roc(curves), precision_recall(curves)] if final.auc is not None else []
    charts += [scores_by_class(final, threshold), confusion_matrix(final.confusion), calibration(final)]
    if recalls:
        charts.append(Chart("Recall by attack family", bars(recalls, "Recall", ".1%").update_xaxes(range=[0, 1.001])))
    return charts
