"""The first page: every experiment, grouped by the examples that it ran on."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from aiohttp import web

from langchain_customeval.reports.formats import flat_metadata
from langchain_customeval.reports.lines import Lines
from langchain_customeval.reports.points import Point
from langchain_customeval.reports.tables import Json, owed
from langchain_customeval.results.comparability import evaluator_changes
from langchain_customeval.results.experiment import TRAFFIC
from langchain_customeval.results.overview import shown_metrics
from langchain_customeval.viewer.metadata import has_values
from langchain_customeval.viewer.visit import Site, Visit

_MOST_DRAWN = 20
_MOST_NAMED = 3


@dataclass(frozen=True)
class Trend:
    """One metric over a group's experiments.

    Attributes:
        name, latest: The latest experiment's name, and its summary of the metric if it has one.
        other_evaluator: How many are left out, as another evaluator gave them this key.
        older: How many are left out for their age.
    """

    key: str
    name: str
    latest: Json | None
    points: list[Point]
    other_evaluator: int
    older: int


@dataclass(frozen=True)
class Group:
    """Experiments on the same examples, the newest first.

    Attributes:
        hint: The first input, where another group has the same name.
        boards: The name and the query of each leaderboard that they can make.
        metadata: By each one's id, that in which it is not like all the others.
    """

    name: str
    hint: str
    experiments: list[Json]
    keys: list[str]
    trends: list[Trend]
    boards: list[tuple[str, str]]
    metadata: dict[str, dict[str, str]]


def show(visit: Visit) -> web.Response:
    site = visit.site
    members = [
        [one for one in found if has_values(flat_metadata(one["metadata"]), visit.where)]
        for found in _grouped(site, visit.path.get("dataset"))
    ]
    members = list(filter(None, members))
    names = Counter(map(_name, members))
    groups = [_group(site, found, is_name_shared=names[_name(found)] > 1) for found in members]
    everything = [overview for found in members for overview in found]
    # The latest experiment that has an earlier one on the same examples, or else the latest two.
    pair = next((found for found in members if len(found) > 1), everything)[:2]
    tracing = (project for project in site.store.projects.find() if not project.is_experiment)
    return visit.render(
        "index",
        groups=groups,
        picked=(pair[1]["id"], pair[0]["id"]) if len(pair) > 1 else None,
        projects=[project for project in tracing if site.store.inbox.has_scored_runs(project.id)],
        where=dict(visit.where),
        folder=site.store.folder,
        store_option=shlex.join(["--store", str(site.store.folder)]),
        refreshes=not groups or any(overview["state"] == "running" for overview in everything),
    )


def _grouped(site: Site, dataset_id: str | None) -> list[list[Json]]:
    projects = [
        project
        for project in site.store.projects.experiments()
        if dataset_id in (None, project.body["reference_dataset_id"])
    ]
    key_of: dict[str, tuple[str, str]] = {}
    latest_on_dataset: dict[str, tuple[str, str]] = {}
    overviews = [site.experiment(project.id)._overview() for project in projects]
    # In a file of outputs, the contexts are outputs too.
    plans = [project.plan for project in projects if project.plan]
    questions = {plan.examples: plan.questions for plan in plans if plan.questions}
    for project, overview in reversed(list(zip(projects, overviews, strict=True))):
        key = ("examples", questions.get(overview["examples"], overview["examples"]))
        dataset = project.body["reference_dataset_id"]
        if TRAFFIC in project.metadata:
            key = ("traffic", str(project.metadata[TRAFFIC]))
        elif project.kind == "langsmith" and overview["not_run"]:
            # LangSmith's runners do not say which examples are still to come.
            key = latest_on_dataset.get(dataset, key)
        elif project.kind == "langsmith":
            latest_on_dataset[dataset] = key
        key_of[project.id] = key
    groups: dict[tuple[str, str], list[Json]] = {}
    for overview in overviews:
        groups.setdefault(key_of[overview["id"]], []).append(overview)
    return list(groups.values())


def _name(overviews: Sequence[Json]) -> str:
    names = list(dict.fromkeys(overview["dataset"] for overview in overviews))
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _group(site: Site, overviews: list[Json], *, is_name_shared: bool) -> Group:
    keys = list(
        dict.fromkeys(metric["key"] for overview in overviews for metric in overview["metrics"])
    )
    trends = [_trend(site, overviews, key) for key in keys] if len(overviews) > 1 else []
    hint = ""
    if is_name_shared:
        first = next(site.experiment(overviews[0]["id"]).rows([0], traces=False), None)
        hint = next(filter(None, Lines().of(first)), "") if first else ""
    drawn = [trend for trend in trends if trend.points]
    boards = list(_boards(overviews))
    return Group(_name(overviews), hint, overviews, keys, drawn, boards, _own_metadata(overviews))


def _own_metadata(overviews: Sequence[Json]) -> dict[str, dict[str, str]]:
    flat = {overview["id"]: flat_metadata(overview["metadata"]) for overview in overviews}
    counts = Counter(item for metadata in flat.values() for item in metadata.items())
    return {
        one: dict(item for item in metadata.items() if counts[item] < max(2, len(flat)))
        for one, metadata in flat.items()
    }


def _trend(site: Site, overviews: Sequence[Json], key: str) -> Trend:
    summaries = {
        overview["id"]: summary
        for overview in overviews
        for summary in overview["metrics"]
        if summary["key"] == key
    }
    having = [overview for overview in overviews if overview["id"] in summaries][:_MOST_DRAWN]
    metrics = [
        next(
            metric for metric in shown_metrics(site.experiment(overview["id"])) if metric.key == key
        )
        for overview in having
    ]
    # Bounds that only the scores show are no part of an evaluator.
    specs = [replace(metric, bounds=None) for metric in metrics]
    alike = [
        overview
        for overview, spec in zip(having, specs, strict=True)
        if not evaluator_changes(specs[0], spec)
    ]
    points = [
        Point.of(
            summaries[overview["id"]],
            name=overview["name"],
            x=(place + 0.5) / len(alike),
            link=f"{site.root}/e/{overview['id']}",
            is_partial=overview["ended"] < owed(overview),
        )
        for place, overview in enumerate(reversed(alike))
        if summaries[overview["id"]]["mean"] is not None
    ]
    latest = overviews[0]
    left_out = len(having) - len(alike), len(summaries) - len(having)
    return Trend(key, latest["name"], summaries.get(latest["id"]), points, *left_out)


def _boards(overviews: Sequence[Json]) -> Iterator[tuple[str, str]]:
    """One for the latest of all, and one for each sweep that is not just those."""
    ranked = [
        overview
        for overview in overviews
        if TRAFFIC not in overview["metadata"]
        and any(metric["higher_is_better"] is not None for metric in overview["metrics"])
    ]
    latest = (
        f"Leaderboard of the latest {_MOST_DRAWN}" if len(ranked) > _MOST_DRAWN else "Leaderboard"
    )
    boards = {latest: ranked[:_MOST_DRAWN]}
    for overview in ranked:
        if sweep := overview["metadata"].get("sweep"):
            boards.setdefault(f"Sweep {sweep}", []).append(overview)
    for name, members in boards.items():
        if len(members) > 1 and (name == latest or members != boards[latest]):
            yield name, urlencode([("e", overview["id"]) for overview in reversed(members)])
