"""The tables of a classifier's figures."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from langchain_customeval.reports.formats import interval, number, one_line
from langchain_customeval.reports.table import Table

Json = Mapping[str, Any]

_LABEL_CHARS = 24
_MOST_CLASSES = 100
_MOST_COLUMNS = 12


def classification(report: Json, key: str = "") -> list[Table]:
    figures = report["figures"]
    matrix = report["confusion_matrix"]
    rows = [
        [
            one_line(label, _LABEL_CHARS) or "(blank)",
            f"{sum(matrix[label].values()):,}",
            *(_figure(figures[f"{measure}.{label}"]) for measure in ("precision", "recall", "f1")),
        ]
        for label in list(matrix)[:_MOST_CLASSES]
    ]
    notes = [
        f"Accuracy is {_figure(figures['accuracy'])}, and macro F1 {_figure(figures['macro_f1'])}."
    ]
    if len(matrix) > len(rows):
        notes.append(f"Another {len(matrix) - len(rows):,} classes are not shown.")
    if report["unscored"]:
        notes.append(f"Rows without a score ({report['unscored']:,}) are left out.")
    title = f"Classes of {key}" if key else "Classes"
    headers = ["class", "rows", "precision", "recall", "F1"]
    return [Table(f"{title}, with 95% intervals", headers, rows, notes, 4), _confusion(matrix)]


def _figure(figure: Json) -> str:
    return f"{number(figure['mean'])} ({interval(figure['low'], figure['high'])})"


def _confusion(matrix: Json) -> Table:
    """Too many classes for a matrix give the commonest mistakes instead."""
    labels = list(dict.fromkeys([*matrix, *(label for row in matrix.values() for label in row)]))
    if len(labels) <= _MOST_COLUMNS:
        headers = ["reference \\ prediction", *(one_line(label, _LABEL_CHARS) for label in labels)]
        rows = [
            [one_line(true, _LABEL_CHARS), *(f"{row.get(label, 0):,}" for label in labels)]
            for true, row in matrix.items()
        ]
        return Table("Confusion matrix", headers, rows, figures=len(labels))
    mistakes = Counter(
        {
            (true, given): count
            for true in matrix
            for given, count in matrix[true].items()
            if given != true
        }
    )
    rows = [
        [one_line(true, _LABEL_CHARS), f"{count:,}", one_line(given, _LABEL_CHARS)]
        for (true, given), count in mistakes.most_common(2 * _MOST_COLUMNS)
    ]
    more = len(mistakes) - len(rows)
    notes = [f"Another {more:,} are not shown."] if more else []
    return Table("The commonest confusions", ["reference", "rows", "prediction"], rows, notes, 1)
