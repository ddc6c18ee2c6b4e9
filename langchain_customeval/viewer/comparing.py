"""The pages that set experiments side by side."""

from typing import Any

from aiohttp import web

from langchain_customeval.analysis.rank import rank
from langchain_customeval.analysis.unpaired import compare_unpaired
from langchain_customeval.core.metric import Metric
from langchain_customeval.failures import InputError
from langchain_customeval.reports import boards, traffic_tables
from langchain_customeval.results.comparability import evaluator_changes
from langchain_customeval.results.experiment import TRAFFIC, Experiment
from langchain_customeval.results.overview import shown_metrics
from langchain_customeval.stats.verdicts import DEFAULT_MARGIN
from langchain_customeval.viewer.visit import Visit

_EXAMPLES_PER_PAGE = 20


def show_comparison(visit: Visit) -> web.Response:
    ids = visit.text("baseline"), visit.text("candidate")
    if not all(ids) or ids[0] == ids[1]:
        raise InputError("Pick one experiment as the baseline, and another as the candidate.")
    baseline, candidate = map(visit.site.experiment, ids)
    about: dict[str, Any] = {
        "ids": ids,
        "pairwise": visit.site.pairwise_results(*ids),
        "refreshes": "running" in (baseline.state, candidate.state),
    }
    if TRAFFIC in baseline.metadata and TRAFFIC in candidate.metadata:
        return visit.render("compare", **about, **_unpaired(visit, baseline, candidate))
    comparison = visit.site.compare(baseline, candidate, visit.number("margin"))
    metrics = {metric.key: metric for metric in shown_metrics(candidate)}
    measured = [one for one in comparison.metrics.values() if one.paired and one.key in metrics]
    asked_for = [change for change in measured if change.key == visit.text("key")]
    change = max(
        asked_for or measured, key=lambda c: (c.verdict == "fail", len(c.worse)), default=None
    )
    changed = change.worse + change.better if change else []
    paging = visit.paging(len(changed), _EXAMPLES_PER_PAGE)
    return visit.render(
        "compare",
        **about,
        unpaired=None,
        result=comparison.to_dict(regressions=0),
        keys=[one.key for one in measured],
        metric=change and metrics[change.key],
        examples=comparison.changed_examples(change.key, changed[paging.part]) if change else [],
        paging=paging,
    )


def _unpaired(visit: Visit, baseline: Experiment, candidate: Experiment) -> dict[str, Any]:
    margin = visit.number("margin")
    margin = DEFAULT_MARGIN if margin is None else margin
    result = compare_unpaired(baseline, candidate, margin).to_dict()
    names = {"baseline": baseline.name, "candidate": candidate.name, "margin": margin}
    return {"result": result | names, "unpaired": traffic_tables.unpaired(result), "metric": None}


def show_leaderboard(visit: Visit) -> web.Response:
    ids = dict.fromkeys(visit.request.query.getall("e", []))
    given = [visit.site.experiment(experiment_id) for experiment_id in ids]
    rankable = _rankable_by_key(given)
    if not rankable:
        raise InputError(
            "A leaderboard needs two experiments that the same evaluator graded, on a metric "
            "that has scores and a known direction."
        )
    swept_by = [
        experiment._project.sampling.key for experiment in given if experiment._project.sampling
    ]
    key = next(key for key in (visit.text("key"), *swept_by, *rankable) if key in rankable)
    board = rank(rankable[key], key=key)
    result = board.to_dict()
    return visit.render(
        "leaderboard",
        result=result,
        shown=boards.tables(result),
        chart=boards.chart(result),
        keys=list(rankable),
        experiments=board.experiments,
        left_out=[experiment.name for experiment in given if experiment not in rankable[key]],
        refreshes=any(experiment.state == "running" for experiment in given),
    )


def _rankable_by_key(experiments: list[Experiment]) -> dict[str, list[Experiment]]:
    """For each metric that can be ranked, the experiments whose evaluator is the latest one's.

    Args:
        experiments: The oldest first.
    """
    latest: dict[str, Metric] = {}
    for experiment in experiments:
        latest |= experiment._grid.metrics
    rankable = {}
    for key, metric in latest.items():
        alike = [
            experiment
            for experiment in experiments
            if key in experiment._grid.metrics
            and not evaluator_changes(metric, experiment._grid.metrics[key])
        ]
        if metric.higher_is_better is None or len(alike) < 2:
            continue
        if any(experiment._grid.column(key).scored.any() for experiment in alike):
            rankable[key] = alike
    return rankable
