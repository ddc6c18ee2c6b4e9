"""The pages that set experiments side by side."""

from typing import Any

from aiohttp import web

from langchain_customeval.analysis.rank import named_variants, rank_rows
from langchain_customeval.analysis.unpaired import compare_unpaired
from langchain_customeval.core.metric import Metric
from langchain_customeval.failures import InputError
from langchain_customeval.reports import boards, traffic_tables
from langchain_customeval.results.comparability import evaluator_changes
from langchain_customeval.results.experiment import TRAFFIC, Experiment
from langchain_customeval.results.overview import lines_of, shown_metrics
from langchain_customeval.stats.verdicts import DEFAULT_MARGIN
from langchain_customeval.viewer.metadata import Split, rows_where
from langchain_customeval.viewer.visit import Visit

_EXAMPLES_PER_PAGE = 20


def show_comparison(visit: Visit) -> web.Response:
    ids = visit.text("baseline"), visit.text("candidate")
    if not all(ids) or ids[0] == ids[1]:
        raise InputError("Pick one experiment as the baseline, and another as the candidate.")
    baseline, candidate = map(visit.site.experiment, ids)
    lines = lines_of(candidate)
    is_paired = not (TRAFFIC in baseline.metadata and TRAFFIC in candidate.metadata)
    shown = (_paired if is_paired else _unpaired)(visit, baseline, candidate)
    split = None
    if (column := visit.text("split")) and shown["key"] in baseline._grid.metrics:
        by_value = Split.of([rows_where(one, visit.where) for one in (baseline, candidate)], column)
        split = by_value.before_and_after([baseline.name, candidate.name], shown["key"], visit.link)
    return visit.render(
        "compare",
        ids=ids,
        is_paired=is_paired,
        setups=visit.site.setups(baseline, candidate),
        pairwise=visit.site.pairwise_results(*ids),
        refreshes="running" in (baseline.state, candidate.state),
        lines=lines,
        metadata=visit.metadata_menu([candidate, baseline], lines),
        split=split,
        **shown,
    )


def _paired(visit: Visit, baseline: Experiment, candidate: Experiment) -> dict[str, Any]:
    comparison = visit.site.compare(baseline, candidate, visit.number("margin"), visit.where)
    metrics = {metric.key: metric for metric in shown_metrics(candidate)}
    lists = {key: comparison._lists(key) for key in metrics}

    def urgency(key: str) -> tuple[bool, bool, int, bool]:
        has_failed = key in comparison.metrics and comparison.metrics[key].verdict == "fail"
        is_asked_for = key == visit.text("key")
        return is_asked_for, has_failed, len(lists[key].get("worse", ())), bool(lists[key])

    key = max(metrics, key=urgency, default="")
    own = lists.get(key, {})
    kind = visit.text("list") if visit.text("list") in own else ""
    listed = {example: one for one in own if kind in ("", one) for example in own[one]}
    paging = visit.paging(len(listed), _EXAMPLES_PER_PAGE)
    on_page = list(listed)[paging.part]
    examples = comparison.changed_examples(key, on_page) if on_page else ()
    return {
        "result": comparison.to_dict(regressions=0),
        "keys": list(metrics),
        "key": key,
        "metric": metrics.get(key),
        "lists": lists,
        "kind": kind,
        "examples": list(zip(map(listed.get, on_page), examples, strict=True)),
        "paging": paging,
    }


def _unpaired(visit: Visit, baseline: Experiment, candidate: Experiment) -> dict[str, Any]:
    margin = visit.number("margin")
    margin = DEFAULT_MARGIN if margin is None else margin
    old, new = (rows_where(experiment, visit.where) for experiment in (baseline, candidate))
    result = compare_unpaired(old, new, margin).to_dict()
    keys = list(new.grid.metrics)
    return {
        "result": result
        | {"baseline": baseline.name, "candidate": candidate.name, "margin": margin},
        "table": traffic_tables.unpaired(result),
        "keys": keys,
        "key": visit.text("key") if visit.text("key") in keys else next(iter(keys), ""),
    }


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
    named = named_variants(rankable[key], visit.site.store.folder)
    rows = {name: rows_where(experiment, visit.where) for name, experiment in named.items()}
    board = rank_rows(rows, key, DEFAULT_MARGIN)
    split = None
    if column := visit.text("split"):
        by_value = Split.of([rows[name] for name in board.variants], column)
        split = by_value.by_experiment(list(board.variants), key, visit.link)
    result = board.to_dict()
    return visit.render(
        "leaderboard",
        result=result,
        shown=boards.tables(result),
        chart=boards.chart(result),
        keys=list(rankable),
        experiments=board.experiments,
        metadata=visit.metadata_menu(rankable[key], lines_of(rankable[key][0])),
        split=split,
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
