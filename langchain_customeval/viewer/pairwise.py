"""The results of LangSmith's `evaluate_comparative`."""

from collections.abc import Sequence
from dataclasses import dataclass

from aiohttp import web

from langchain_customeval.core.row import Row
from langchain_customeval.reports.formats import interval, number
from langchain_customeval.reports.table import Table
from langchain_customeval.reports.tables import Json
from langchain_customeval.stats.columns import Column
from langchain_customeval.store.database import NotFoundError
from langchain_customeval.store.projects import Project
from langchain_customeval.store.store import Store
from langchain_customeval.viewer.visit import Visit

Match = list[Json]
"""The feedback of one evaluator on one example: an entry for each run that it compared."""
_MATCHES_PER_PAGE = 20
_WORTH = {"won": 1.0, "tied": 0.5, "lost": 0.0, "unscored": None}


@dataclass(frozen=True)
class Entry:
    """One experiment's part in a match. `result` is "won", "tied", "lost" or "unscored"."""

    project: Project
    row: Row
    score: float | None
    comment: str | None
    result: str


def show(visit: Visit) -> web.Response:
    store = visit.site.store
    comparison_id = visit.path["comparison"]
    found = [one for one in store.datasets.comparisons() if one["id"] == comparison_id]
    if not found:
        raise NotFoundError("There is no such pairwise comparison.")
    projects = [visit.site.experiment(one)._project for one in found[0]["experiment_ids"]]
    by_key = _matches(store, comparison_id, projects)
    key = visit.text("key") if visit.text("key") in by_key else next(iter(by_key), None)
    matches = by_key[key] if key is not None else []
    paging = visit.paging(len(matches), _MATCHES_PER_PAGE)
    return visit.render(
        "pairwise",
        name=found[0].get("name") or "",
        projects=projects,
        keys=list(by_key),
        key=key,
        standings=_standings(projects, matches),
        matches=list(
            filter(None, (_entries(store, projects, one) for one in matches[paging.part]))
        ),
        paging=paging,
        refreshes=not by_key,
    )


def _matches(store: Store, comparison_id: str, projects: list[Project]) -> dict[str, list[Match]]:
    groups: dict[tuple[str, str], Match] = {}
    for entry in store.inbox.feedback(projects=[project.id for project in projects]):
        if entry.get("comparative_experiment_id") == comparison_id:
            # Feedback that was sent by hand may have no group, and then its example is one.
            group = entry.get("feedback_group_id") or (
                store.inbox.run(entry["run_id"]) or entry
            ).get("reference_example_id")
            groups.setdefault((entry["key"], str(group)), []).append(entry)
    by_key: dict[str, list[Match]] = {}
    for (key, _), match in groups.items():
        by_key.setdefault(key, []).append(match)
    return by_key


def _result(entry: Json, match: Match) -> str:
    """The highest score wins, as in LangSmith."""
    scores = [one["score"] for one in match if one.get("score") is not None]
    if len(scores) < max(2, len(match)):
        return "unscored"
    if entry["score"] < max(scores):
        return "lost"
    return "won" if scores.count(entry["score"]) == 1 else "tied"


def _standings(projects: Sequence[Project], matches: list[Match]) -> Table:
    rows = []
    for project in projects:
        results = [
            _result(entry, match)
            for match in matches
            for entry in match
            if entry["session_id"] == project.id
        ]
        worth = [_WORTH[result] for result in results]
        rate = Column.of("win rate", worth, declared_bounds=(0, 1)).summary()
        counts = [f"{results.count(result):,}" for result in _WORTH]
        rows.append([project.name, *counts, number(rate.mean), interval(rate.low, rate.high)])
    headers = ["experiment", *_WORTH, "win rate", "95% interval"]
    return Table(
        "", headers, rows, ["The highest score wins, and a tie counts as half."], figures=6
    )


def _entries(store: Store, projects: Sequence[Project], match: Match) -> list[Entry]:
    entries = []
    for project in projects:
        for entry in (one for one in match if one["session_id"] == project.id):
            if place := store.results.place_of_run(entry["run_id"]):
                [row] = store.results.rows(project, [place[1]], traces=False)
                result = _result(entry, match)
                entries.append(
                    Entry(project, row, entry.get("score"), entry.get("comment"), result)
                )
    return entries
