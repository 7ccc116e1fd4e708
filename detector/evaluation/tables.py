"""Tables of results, made once for the terminal and for reports."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

RATES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "false_positive_rate": "False positives",
}


class Table(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    wide: bool = False
    """Whether it takes a page's whole width."""
    stressed: Collection[str] = ()
    """The first cells of the rows to set in bold."""
    prose: bool = False
    """Whether its cells are words, which start at the left and may wrap."""


def percent(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.2%}"


def print_tables(tables: Sequence[Table]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column
    from rich.table import Table as Grid

    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 120
    for table in tables:
        first, *others = table.headings
        columns = (Column(heading, justify="left" if table.prose else "right", overflow="fold") for heading in others)
        grid = Grid(Column(first, overflow="fold"), *columns, box=box.SIMPLE_HEAD, show_edge=False)
        for row in table.rows:
            grid.add_row(*row, style="bold" if row[0] in table.stressed else None)
        console.print(table.title, style="bold")
        console.print(grid)
        console.print(f"{table.note}\n" if table.note else "")


def evaluation_tables(summary: dict[str, Any]) -> list[Table]:
    """Lay out the figures of `Evaluation.summary`."""
    tables = [_quality(summary)]
    if families := summary["families"]:
        rows = [
            (family, f"{each['sessions']:,}", f"{each['caught']:,}", percent(each["recall"]))
            for family, each in families.items()
        ]
        tables.append(Table("By attack family", ("Family", "Sessions", "Caught", "Recall"), rows))
    if periods := summary.get("periods"):
        lines = [
            (period, f"{each['labelled']:,}", *(percent(each[rate]) for rate in RATES))
            for period, each in periods.items()
        ]
        note = "An undated session has no date in its record or in its file's name." if "undated" in periods else ""
        tables.append(Table("By period", ("Period", "Labelled", *RATES.values()), lines, note, wide=True))
    return tables


def _quality(summary: dict[str, Any]) -> Table:
    columns = {"Learning": summary, "Frozen": summary["frozen"]} if "frozen" in summary else {"Model": summary}
    columns |= {"Ensemble alone": summary["ensemble"], "Always the majority": summary["majority_baseline"]}
    rows = [(name, *(percent(rates[rate]) for rates in columns.values())) for rate, name in RATES.items()]
    notes = [
        f"{percent(summary['attacks'] / summary['labelled'])} of the sessions are attacks.",
        f"Ambiguous: {percent(summary['ambiguous_share'])} of final verdicts, "
        f"{percent(summary['ensemble_ambiguous_share'])} of the ensemble's.",
        f"Those verdicts hold {percent(summary['ambiguous_error_share'])} of the errors, "
        f"and {percent(summary['confident_error'])} of the others are wrong.",
        f"Calibration error: {summary['calibration_error']:.3f}.",
    ]
    if unlabelled := summary["sessions"] - summary["labelled"]:
        notes.append(f"{unlabelled:,} more sessions had no label.")
    if summary["rejected"]:
        notes.append(f"{summary['rejected']:,} records were rejected.")
    if retrains := summary.get("retrains"):
        notes.append(
            f"Labels used: {summary['labels_used']:,}. Retrains: {sum(retrains.values()):,}, "
            f"{retrains['promoted']:,} promoted. Drift alarms: {summary['drift_alarms']:,}."
        )
    title = f"Model {summary['model']} on {summary['labelled']:,} labelled sessions"
    return Table(title, ("", *columns), rows, "\n".join(notes))
