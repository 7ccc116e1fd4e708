import numpy as np
import pytest

from detector.evaluation import plots
from detector.evaluation.evaluate import evaluate
from detector.evaluation.page import Headline, Page
from detector.evaluation.report import evaluation_page
from detector.evaluation.tables import Table
from detector.learning.policy import LearningPolicy
from detector.stream.loop import Status
from producers.errors import DetectorError, InputError
from tests.made_up import as_rows, kyoto_sessions, write_kyoto
from tests.support import detector_json, invoke, invoke_json, read_lines

LEARNING = LearningPolicy(label_budget=0.1, label_delay=100, retrain_labels=100)


@pytest.fixture
def shifted(tmp_path):
    return write_kyoto(tmp_path / "20150201.txt", 4000, seed=1, shifted=True)


def write(path, sessions):
    path.write_text(as_rows(sessions))
    return path


def test_the_figures_are_those_of_the_verdicts_that_run_writes(model_folder, shifted, tmp_path):
    figures = invoke_json("evaluate", shifted, "--model", model_folder, "--out", tmp_path / "evaluated")
    invoke("run", shifted, "--model", model_folder, "--out", tmp_path / "run", "--no-learn")
    verdicts = read_lines(tmp_path / "evaluated")
    assert verdicts == read_lines(tmp_path / "run")
    alarms = np.array([verdict["score"] > 0.5 for verdict in verdicts])
    attacks = np.array([int(verdict["session"]["label"]) < 0 for verdict in verdicts])
    expected = {
        "sessions": 4000,
        "accuracy": np.mean(alarms == attacks),
        "recall": alarms[attacks].mean(),
        "false_positive_rate": alarms[~attacks].mean(),
        "ambiguous_share": np.mean([verdict["verdict"] == "ambiguous" for verdict in verdicts]),
        "labels_used": 0,
    }
    assert {key: figures[key] for key in expected} == pytest.approx(expected)


def test_an_earlier_run_in_out_is_refused_and_kept(model, shifted, tmp_path):
    evaluate(model, [shifted], out=tmp_path / "out")
    with pytest.raises(InputError, match="earlier run"):
        evaluate(model, [shifted, write_kyoto(tmp_path / "more.txt", 10)], out=tmp_path / "out")
    assert len(read_lines(tmp_path / "out")) == 4000


def test_a_stopped_evaluation_gives_no_result(model, shifted):
    status = Status()
    status.stop.set()
    with pytest.raises(DetectorError, match="no result"):
        evaluate(model, [shifted], status=status)


def test_periods_unknown_attacks_and_unusable_records_are_counted_apart(model, tmp_path):
    sessions = kyoto_sessions(100, seed=2)
    odd = [
        each | change for each, change in zip(sessions, [{"label": -2}, {"label": "?"}, {"count": "x"}], strict=False)
    ]
    paths = [write(tmp_path / name, sessions) for name in ("20150131.txt", "20150201.txt", "other.txt", "2015-03-a")]
    paths.append(write(tmp_path / "20150202.txt", odd))
    by_day, by_month = (evaluate(model, paths, by=by).summary() for by in ("day", "month"))
    assert list(by_day["periods"]) == ["2015-01-31", "2015-02-01", "2015-02-02", "undated"]
    sizes = {period: each["labelled"] for period, each in by_month["periods"].items()}
    assert sizes == {"2015-01": 100, "2015-02": 101, "2015-03": 100, "undated": 100}
    assert (by_day["sessions"], by_day["labelled"], by_day["rejected"]) == (402, 401, 1)
    assert by_day["unknown_attacks"]["sessions"] == 1


def test_a_file_without_labels_is_refused(model, tmp_path):
    with pytest.raises(InputError, match="no session has a label"):
        evaluate(model, [write(tmp_path / "k.txt", [each | {"label": "?"} for each in kyoto_sessions(20)])])


@pytest.mark.parametrize(
    ("arguments", "complaint"), [(("--label-budget", 0.1), "needs --stream"), (("--report", "k.txt"), "end in .html")]
)
def test_a_slip_in_the_options_is_refused(arguments, complaint):
    assert complaint in invoke("evaluate", "k.txt", "--model", "model", *arguments, fails=True).stderr


def test_a_stream_learns_the_same_each_time_and_reports_it(model, model_folder, tmp_path, open_report):
    swapped = {1: {"label": -1, "count": 90}, -1: {"label": 1, "count": 40}}  # the model gets these all wrong
    later = [each | swapped[each["label"]] for each in kyoto_sessions(2500, seed=2)]
    shifted = write(tmp_path / "k.txt", kyoto_sessions(1500, seed=1) + later)
    options = "--stream", "--label-budget", 0.1, "--label-delay", 100, "--retrain-labels", 100
    figures = detector_json("evaluate", shifted, "--model", model_folder, *options, "--report", tmp_path / "a/r.html")
    assert figures == evaluate(model, [shifted], LEARNING, out=tmp_path / "out").summary()
    assert 300 < figures["labels_used"] <= 400
    assert figures["frozen"]["accuracy"] == evaluate(model, [shifted]).summary()["accuracy"] < figures["accuracy"] - 0.1

    page = open_report(tmp_path / "a/r.html")
    assert page.locator("dd").first.inner_text() == f"{figures['accuracy']:.2%}"
    charts = {plot.get_attribute("aria-label") for plot in page.locator(".plot").all()}
    assert charts == {
        "Accuracy over time", "ROC", "Precision and recall", "Scores", "Confusion matrix", "Calibration",
        "Recall by attack family", "Ambiguous share and errors", "Importances",
    }  # fmt: skip
    traces = page.get_by_label("Accuracy over time").evaluate(
        "plot => plot.data.map(each => [each.name, each.x.length])"
    )
    assert dict(traces)["promotion"] == figures["retrains"]["promoted"] > 0
    assert dict(traces)["drift alarm"] == figures["drift_alarms"] > 0
    assert page.get_by_role("cell", name="promoted", exact=True).count() == figures["retrains"]["promoted"]


def test_a_file_of_one_class_has_a_table_and_a_report(model, model_folder, tmp_path):
    path = write(tmp_path / "k.txt", [each for each in kyoto_sessions(100) if each["label"] == 1])
    printed = invoke("evaluate", path, "--model", model_folder).stdout
    assert ["Recall", "n/a", "n/a", "n/a"] in [line.split() for line in printed.splitlines()]
    charts = evaluation_page(evaluate(model, [path]), [path]).sections["Scores"]
    titles = ["Scores", "Confusion matrix", "Calibration", "Ambiguous share and errors", "Importances"]
    assert [chart.title for chart in charts] == titles


def test_text_from_the_data_stays_text(tmp_path, open_report):
    text = "</script><a href='x'><b>\"&amp;"
    items = [Table(text, (text,), [(text,)], text), plots.Chart("Bars", plots.bars({text: 1}, "x", ".1f"))]
    Page(text, text, [Headline(text, text, text)], {text: items}).write(tmp_path / "r.html")
    page = open_report(tmp_path / "r.html")
    assert page.locator("h1").inner_text() == page.locator(".ytick").text_content().strip() == text
    assert not page.locator("a, b").count()
