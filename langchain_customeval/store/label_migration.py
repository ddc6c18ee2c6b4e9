"""Giving a scale and a sample to the labels of formats 1 to 3, which stored neither."""

import math
import sqlite3
from collections.abc import Sequence

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval.core.label import ANY_NUMBER, YES_OR_NO, Label, LabelScale
from langchain_customeval.core.metric import UNIT, Metric
from langchain_customeval.store.inbox import label_feedback, label_feedback_id
from langchain_customeval.store.labels import COLUMNS
from langchain_customeval.store.projects import ROWS_PER_PROJECT

EARLIER_SAMPLE = "earlier-"
"""With an experiment's id, the name of the one order in which those formats drew its rows."""
_MOST_STRAY_SHARE = 0.1


def upgrade_labels(connection: sqlite3.Connection) -> None:
    """No value changes, and no label is dropped."""
    connection.execute("UPDATE labels SET sample = ? || experiment", [EARLIER_SAMPLE])
    groups = connection.execute("SELECT DISTINCT experiment, key FROM labels").fetchall()
    for experiment, key in groups:
        sql = "SELECT pk, value FROM labels WHERE experiment = ? AND key = ?"
        values = dict(connection.execute(sql, [experiment, key]))
        metric, top_score = _metric(connection, experiment, key)
        scale = _scale_of_most(list(values.values()), metric, top_score)
        for pk, value in values.items():
            own = scale
            if not scale.holds(value):
                own = YES_OR_NO if value in (0, 1) else ANY_NUMBER
            connection.execute("UPDATE labels SET scale = ? WHERE pk = ?", [str(own), pk])
    _rewrite_feedback(connection)


def _metric(connection: sqlite3.Connection, experiment: str, key: str) -> tuple[Metric, float]:
    """The metric and its highest possible score. Of a deleted experiment, neither is known."""
    found = connection.execute(
        "SELECT metrics.body, (SELECT max(score) FROM scores WHERE metric = metrics.pk) "
        "FROM metrics JOIN projects ON projects.pk = project WHERE id = ? AND metrics.name = ?",
        [experiment, key],
    ).fetchone()
    if found is None:
        return Metric(key), math.inf
    metric = Metric.from_dict(loads(found[0]))
    if metric.bounds:
        return metric, metric.bounds[1]
    return metric, 1 if (found[1] or 0) <= 1 else math.inf


def _scale_of_most(values: Sequence[float], metric: Metric, top_score: float) -> LabelScale:
    """Those formats stored a yes as 1, a no as 0, and any other label as a number."""
    if set(values) == {0, 1}:
        return LabelScale(UNIT) if top_score == 1 else YES_OR_NO
    if sum(value > top_score for value in values) > _MOST_STRAY_SHARE * len(values):
        return LabelScale.between(min(0, *values), math.inf)  # a scale of people's own
    if metric.verdicts and any(0 < value < 1 for value in values):
        return LabelScale.of_verdicts(metric.verdicts)
    return LabelScale.declared_by(metric)


def _rewrite_feedback(connection: sqlite3.Connection) -> None:
    """A label's copy among a run's feedback had no author, and would come back as another label."""
    for run_id, *columns in connection.execute(
        "SELECT (SELECT run_id FROM rows, projects WHERE id = experiment "
        f"AND rows.pk = projects.pk * ? + number), {COLUMNS} FROM labels",
        [ROWS_PER_PROJECT],
    ).fetchall():
        if run_id is None:
            continue
        label = Label(*columns)
        old_id = label_feedback_id(run_id, label.key, None)
        sql = "SELECT body FROM feedback WHERE id = ?"
        if found := connection.execute(sql, [old_id]).fetchone():
            entry = loads(found[0]) | label_feedback(run_id, label)
            sql = "UPDATE feedback SET id = ?, body = ? WHERE id = ?"
            connection.execute(sql, [entry["id"], dumps(entry), old_id])
