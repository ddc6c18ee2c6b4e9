"""The results of LangSmith's `evaluate_comparative`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from aiohttp import web

from langchain_customeval.core.row import Row
from langchain_customeval.reports.formats import counted, interval, number
from langchain_customeval.reports.table import Table
from langchain_customeval.reports.tables import Json, mean_with_interval
from langchain_customeval.results.experiment import Experiment, Selection
from langchain_customeval.results.overview import lines_of
from langchain_customeval.stats.columns import Column, MetricSummary
from langchain_customeval.store.database import NotFoundError
from langchain_customeval.viewer.metadata import Split, rows_where
from langchain_customeval.viewer.visit import Visit

_MATCHES_PER_PAGE = 20
_WORTH = {"won": 1.0, "tied": 0.5, "lost": 0.0, "unscored": None}


@dataclass(frozen=True)
class Match:
    """One evaluator on one example. It has an entry of feedback for each run, or none at all."""

    example: str
    feedback: list[Json] = field(default_factory=list)

    def means(self) -> dict[str, float]:
        """Each experiment's score, over its repeats. Empty unless every run has one."""
        scores: dict[str, list[float]] = {}
        for entry in self.feedback:
            if entry.get("score") is None:
                return {}
            scores.setdefault(entry["session_id"], []).append(entry["score"])
        return {experiment_id: fmean(own) for experiment_id, own in scores.items()}

    def result(self, experiment_id: str) -> str:
        """One of the `_WORTH`. The highest score wins, as in LangSmith."""
        means = self.means()
        if len(means) < 2 or experiment_id not in means:
            return "unscored"
        best = max(means.values())
        if means[experiment_id] < best:
            return "lost"
        return "won" if list(means.values()).count(best) == 1 else "tied"


def show(visit: Visit) -> web.Response:
    comparison_id = visit.path["comparison"]
    found = [one for one in visit.site.store.datasets.comparisons() if one["id"] == comparison_id]
    if not found:
        raise NotFoundError("There is no such pairwise comparison.")
    experiments = [visit.site.experiment(one) for one in found[0]["experiment_ids"]]
    rows = rows_where(experiments[0], visit.where)
    by_key = _matches(comparison_id, experiments)
    key = visit.text("key") if visit.text("key") in by_key else next(iter(by_key), None)
    matches = _on(rows, by_key[key]) if key is not None else []
    paging = visit.paging(len(matches), _MATCHES_PER_PAGE)
    lines = lines_of(experiments[0])

    def win_rates(sides: list[Selection]) -> list[str]:
        own = _on(sides[0], matches)
        return [mean_with_interval(vars(_win_rate(one, own))) for one in experiments]

    split = None
    if column := visit.text("split"):
        headers = [f"win rate of {experiment.name}" for experiment in experiments]
        split = Split.of([rows], column).table(headers, win_rates, visit.link)
    return visit.render(
        "pairwise",
        name=found[0].get("name") or "",
        experiments=experiments,
        keys=list(by_key),
        key=key,
        standings=_standings(experiments, matches),
        matches=[(match, _rows(experiments, match)) for match in matches[paging.part]],
        paging=paging,
        lines=lines,
        metadata=visit.metadata_menu(experiments, lines),
        split=split,
        refreshes=not by_key,
    )


def _matches(comparison_id: str, experiments: list[Experiment]) -> dict[str, list[Match]]:
    """By feedback key. An evaluator that raises sends nothing, so such an example is added."""
    store = experiments[0].store
    grids = {experiment.id: experiment._grid for experiment in experiments}
    found: dict[str, dict[str, Match]] = {}
    for entry in store.inbox.feedback(projects=list(grids)):
        is_of_it = entry.get("comparative_experiment_id") == comparison_id
        if is_of_it and (place := store.results.place_of_run(entry["run_id"])):
            grid = grids[place[0]]
            example = grid.examples[grid.numbers.searchsorted(place[1])]
            by_example = found.setdefault(entry["key"], {})
            by_example.setdefault(example, Match(example)).feedback.append(entry)
    shared = set.intersection(*(set(grid.examples) for grid in grids.values()))
    in_order = [one for one in dict.fromkeys(experiments[0]._grid.examples) if one in shared]
    return {key: [own.get(one) or Match(one) for one in in_order] for key, own in found.items()}


def _on(rows: Selection, matches: list[Match]) -> list[Match]:
    examples = {rows.grid.examples[position] for position in rows.positions.tolist()}
    return [match for match in matches if match.example in examples]


def _win_rate(experiment: Experiment, matches: list[Match]) -> MetricSummary:
    worth = [_WORTH[match.result(experiment.id)] for match in matches]
    return Column.of("win rate", worth, declared_bounds=(0, 1)).summary()


def _standings(experiments: Sequence[Experiment], matches: list[Match]) -> Table:
    rows = []
    for experiment in experiments:
        results = [match.result(experiment.id) for match in matches]
        counts = [f"{results.count(result):,}" for result in _WORTH]
        rate = _win_rate(experiment, matches)
        rows.append([experiment.name, *counts, number(rate.mean), interval(rate.low, rate.high)])
    notes = ["The highest score wins, and a tie counts as half. Repeats count by their mean."]
    if missing := sum(not match.feedback for match in matches):
        notes.append(
            f"The evaluator gave nothing on {counted(missing, 'example')}: it raised an error, or "
            "has yet to get there."
        )
    return Table("", ["experiment", *_WORTH, "win rate", "95% interval"], rows, notes, figures=6)


def _rows(experiments: Sequence[Experiment], match: Match) -> list[tuple[Experiment, list[Row]]]:
    return [
        (one, list(one.rows(one._grid.repeats_of(match.example), traces=False)))
        for one in experiments
    ]
