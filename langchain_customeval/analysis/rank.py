"""Finished experiments, side by side."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.records import listed
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.wording import argument
from langchain_customeval.failures import InputError
from langchain_customeval.reports import boards, pages
from langchain_customeval.reports.formats import counted
from langchain_customeval.results.changes import check_margin
from langchain_customeval.results.comparability import evaluator_changes, rewritten_examples
from langchain_customeval.results.experiment import Experiment, Selection
from langchain_customeval.results.grid import Grid, numbered
from langchain_customeval.results.load import Source, as_experiment
from langchain_customeval.results.slices import paired_slices
from langchain_customeval.results.summary import Latency, Summary
from langchain_customeval.stats.columns import UNSCORED, Column, Mask
from langchain_customeval.stats.gates import SIGNIFICANT, compare_columns
from langchain_customeval.stats.intervals import Floats, group_totals
from langchain_customeval.stats.paired import drop_p_value, holm
from langchain_customeval.stats.pairing import BREACH_SLACK, Pairing, Side
from langchain_customeval.stats.ranking import Standings
from langchain_customeval.stats.verdicts import DEFAULT_MARGIN
from langchain_customeval.store.database import DEFAULT_FOLDER, Folder


@dataclass(frozen=True)
class Variant:
    """One line of a board.

    Attributes:
        name: The variant's name.
        experiment: Its experiment.
        summary: Its means, over its own rows.
        rows: How many rows it ran.
        is_partial: Whether its figures are over only some of the rows.
        cost: The application's US dollars for a row. None unless it made priced model calls.
        latency: The application's seconds for a row. None where no application ran.
        breaches: For each rule metric, how many of its rows breach the rule.
        p_value: Of its difference from the leader, on the rows that both have.
        is_dropped: Whether a sweep stopped it early for being behind.
        is_tied: Whether it cannot be told from the leader. True for that one too.
        is_not_worse: Whether it is tied, and also passes with the leader as its baseline.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate, rank
        >>> data = [{"input": f"q{n}", "reference": f"q{n}"} for n in range(20)]
        >>> old = evaluate(lambda row: row["input"], data, [ExactMatchEvaluator()], name="old")
        >>> new = evaluate(lambda row: "No idea.", data, [ExactMatchEvaluator()], name="new")
        >>> variant = rank([old, new]).variants["new"]
        >>> variant.rows, variant.is_tied
        (20, False)
    """

    name: str
    experiment: Experiment
    summary: Summary
    rows: int
    is_partial: bool
    cost: float | None
    latency: Latency | None
    breaches: dict[str, int]
    p_value: float | None
    is_dropped: bool
    is_tied: bool
    is_not_worse: bool

    def to_dict(self) -> dict[str, Any]:
        """Return the variant as JSON, with its experiment's name and metadata."""
        early = self.experiment.early_stop
        return {name: value for name, value in vars(self).items() if name != "summary"} | {
            "experiment": self.experiment.name,
            "metadata": self.experiment.metadata,
            "metrics": self.summary.to_list(),
            "owed": self.experiment.owed,
            "latency": self.latency and vars(self.latency),
            "early_stop": early and vars(early),
        }


@dataclass(frozen=True)
class Board:
    """Variants ranked by one metric, the leader first. It prints as a table.

    Attributes:
        key: The metric.
        best: The leader's name. None while a variant is unfinished, with too few scores, or where
            the leader was dropped on another metric, or breaches a rule more often than a rival.
        variants: Each `Variant` by its name.
        notes: Why there is no best, and what else to know before choosing, such as breaches.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate, rank
        >>> data = [{"input": f"q{n}", "reference": f"q{n}"} for n in range(20)]
        >>> old = evaluate(lambda row: row["input"], data, [ExactMatchEvaluator()], name="old")
        >>> new = evaluate(lambda row: "No idea.", data, [ExactMatchEvaluator()], name="new")
        >>> board = rank([new, old])
        >>> list(board.variants), board.tied
        (['old', 'new'], [])
    """

    key: str
    best: str | None
    variants: dict[str, Variant]
    notes: list[str]

    @property
    def tied(self) -> list[str]:
        """The others that cannot be told from the best.

        Their two-sided p is 0.05 or more after Holm's correction, on the rows that both ran. A
        dropped variant can be tied: it is behind here, by too little to say so of other data.
        """
        if self.best is None:
            return []
        return [
            name for name, variant in self.variants.items() if variant.is_tied and name != self.best
        ]

    @property
    def cheapest(self) -> str | None:
        """The cheapest that is not worse than the best, among those whose cost is known.

        It must pass on `key` and on every rule. A dropped variant may have too few rows to do so.
        """
        costs = {
            variant.name: variant.cost
            for variant in self.variants.values()
            if self.best is not None and variant.is_not_worse and variant.cost is not None
        }
        return min(costs, key=costs.__getitem__, default=None)

    @property
    def experiments(self) -> dict[str, Experiment]:
        """Each variant's experiment, by the variant's name."""
        return {name: variant.experiment for name, variant in self.variants.items()}

    def to_dict(self) -> dict[str, Any]:
        """Return the board as a dict."""
        return {
            "key": self.key,
            "best": self.best,
            "tied": self.tied,
            "cheapest": self.cheapest,
            "variants": [variant.to_dict() for variant in self.variants.values()],
            "notes": self.notes,
        }

    def to_json(self) -> str:
        """Return the board as JSON text."""
        return json.dumps(loads(dumps(self.to_dict())), indent=2)

    def to_markdown(self) -> str:
        """Return the tables as Markdown, for a pull request."""
        return "\n\n".join(table.markdown() for table in boards.tables(self.to_dict())) + "\n"

    def to_html(self) -> str:
        """One self-contained page, with a chart of quality against cost."""
        return self._render("board_report")

    def __str__(self) -> str:
        return "\n\n".join(table.text() for table in boards.tables(self.to_dict()))

    def __repr__(self) -> str:
        best = "no best" if self.best is None else f"{self.best!r} is the best"
        return f"<Board of {len(self.variants)} variants by {self.key}: {best}>"

    def _repr_html_(self) -> str:
        return self._render("board")

    def _render(self, template: str) -> str:
        result = self.to_dict()
        shown = boards.tables(result)
        chart = boards.chart(result)
        return pages.render(template, result=result, shown=shown, chart=chart, root=None)


def rank(
    experiments: Iterable[Source] | Mapping[str, Source],
    *,
    key: str | None = None,
    margin: float = DEFAULT_MARGIN,
    store: Folder = DEFAULT_FOLDER,
) -> Board:
    """Say which experiment is the best, which cannot be told from it, and which is the cheapest.

    A leader that breaches a rule metric more often than another experiment is not called the best.

    Crashed and unscored rows count as the worst score. An experiment that stopped early, with fewer
    rows than the others, is the best only if it is significantly ahead on those rows.

    Args:
        experiments: Experiments, their names in `store` or their paths. A dict names them.
        key: The metric to rank by. It can be left out where there is only one.
        margin: How much worse than the best the cheapest may be, as in `compare`.
        store: The folder that names are looked up in.

    Returns:
        A `Board`.

    Raises:
        InputError: If there are fewer than two experiments, `key` is needed and missing, or they
            differ in its evaluator or in an example of the same id.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"input": f"q{n}", "reference": f"q{n}"} for n in range(20)]
        >>> old = evaluate(lambda row: row["input"], data, [ExactMatchEvaluator()], name="old")
        >>> new = evaluate(lambda row: "No idea.", data, [ExactMatchEvaluator()], name="new")
        >>> rank([old, new]).best
        'old'
    """
    check_margin(margin)
    named = named_variants(experiments, store)
    return rank_rows({name: Selection(one) for name, one in named.items()}, key, margin)


def rank_rows(named: Mapping[str, Selection], key: str | None, margin: float) -> Board:
    """`rank`, on some of each experiment's rows."""
    grids = {name: rows.grid.only(rows.positions) for name, rows in named.items()}
    key = key_to_rank_by(list(next(iter(grids.values())).metrics.values()), key)
    _check_comparable(grids, key)
    ranking = _Ranking(grids, key, margin)
    p_values = ranking.p_values()
    variants = {
        name: _variant(name, named[name], ranking, p_values.get(name)) for name in ranking.order()
    }
    doubts = ranking.doubts()
    return Board(key, None if doubts else ranking.leader, variants, doubts + ranking.notes())


def _variant(name: str, ranked: Selection, ranking: "_Ranking", p_value: float | None) -> Variant:
    experiment = ranked.experiment
    rows = len(experiment)
    usage = experiment.app_usage
    is_tied = p_value is None or p_value >= SIGNIFICANT
    return Variant(
        name=name,
        experiment=experiment,
        summary=experiment.summary() if len(ranked) == rows else ranked.summary(),
        rows=len(ranked),
        is_partial=rows < experiment.owed,
        cost=usage.cost / rows if usage.requests and usage.cost is not None else None,
        latency=experiment.latency,
        breaches=_breaches(ranked.grid.only(ranked.positions)),
        p_value=p_value,
        is_dropped=ranking.was_dropped(name),
        is_tied=is_tied,
        is_not_worse=is_tied and ranking.would_pass(name),
    )


def _rules(grid: Grid) -> list[str]:
    return [key for key, metric in grid.metrics.items() if metric.has_rule]


def _breaches(grid: Grid) -> dict[str, int]:
    return {rule: int(grid.column(rule).breached.sum()) for rule in _rules(grid)}


def key_to_rank_by(metrics: Sequence[Metric], key: str | None) -> str:
    ranked = [metric.key for metric in metrics if metric.higher_is_better is not None]
    if key is None and len(ranked) != 1:
        raise InputError(
            f"Name the metric to rank by with {argument('key')}, one of {listed(ranked)}."
        )
    if any(metric.key == key and metric.higher_is_better is None for metric in metrics):
        raise InputError(f"The direction of {key} is unknown. Give it higher_is_better=.")
    return ranked[0] if key is None else key


def named_variants(
    given: Iterable[Source] | Mapping[str, Source], store: Folder
) -> dict[str, Experiment]:
    """Those of one sweep go by their variants' names, and others by their own."""
    if isinstance(given, Mapping):
        named = {str(name): as_experiment(source, store) for name, source in given.items()}
    else:
        sources = [given] if isinstance(given, str | Experiment) else given
        found = [as_experiment(source, store) for source in sources]
        named = {
            str(experiment.metadata.get("variant", experiment.name)): experiment
            for experiment in found
        }
        if len(named) < len(found):
            named = {experiment.source: experiment for experiment in found}
        if len(named) < len(found):
            raise InputError("Two of the experiments have the same name. Name them in a dict.")
    if len(named) < 2:
        raise InputError("There must be two or more experiments to rank.")
    return named


def _check_comparable(grids: Mapping[str, Grid], key: str) -> None:
    first = max(grids, key=lambda name: len(grids[name].numbers))
    for name, grid in grids.items():
        if changed := evaluator_changes(grids[first].metric(key), grid.metric(key)):
            raise InputError(
                f"{first} and {name} were graded on {key} by different evaluators: "
                f"{'; '.join(changed)}. Regrade one of them."
            )
        if name != first and (rewritten := rewritten_examples(grids[first], grid)):
            raise InputError(
                f"{first} and {name} differ in {counted(len(rewritten), 'example')} of the same "
                f"id, such as {min(rewritten)!r}. Run them on the same data."
            )


class _Ranking:
    """The leader is chosen among the contenders, on the examples that all of those have.

    One that stopped early with fewer rows is no contender, and leads only if it is clearly ahead.
    """

    def __init__(self, grids: Mapping[str, Grid], key: str, margin: float) -> None:
        self._grids = grids
        self._key = key
        self._margin = margin
        known: dict[str, int] = {}
        self._examples = {name: numbered(grid.examples, known) for name, grid in grids.items()}
        self._count = len(known)
        columns = [grid.column(key) for grid in grids.values()]
        self._standings = Standings(columns, list(self._examples.values()), self._count)
        started = [name for name, grid in grids.items() if len(grid.numbers)] or list(grids)
        in_race = [name for name in started if not self.was_dropped(name)] or started
        most_rows = max(len(grids[name].numbers) for name in in_race)
        self._contenders = [
            name
            for name in in_race
            if not grids[name].not_needed or len(grids[name].numbers) == most_rows
        ]
        self._shared = self._shared_by(self._contenders)
        if not self._shared.any() and not any(grid.not_run for grid in grids.values()):
            raise InputError("The experiments have no example in common.")
        self.leader = max(self._contenders, key=self._means(self._shared).__getitem__)
        for name in in_race:
            if name not in self._contenders and self._is_clearly_ahead(name):
                self.leader = name

    def was_dropped(self, name: str) -> bool:
        """Whether a sweep stopped it for being behind one of these experiments."""
        sampling = self._grids[name].project.sampling
        ids = [grid.project.id for grid in self._grids.values()]
        return sampling is not None and sampling.is_behind(self._key, ids)

    def _is_clearly_ahead(self, name: str) -> bool:
        return 2 * self._p_values(name)[1] < SIGNIFICANT

    def _shared_by(self, names: Iterable[str]) -> Mask:
        has = [np.bincount(self._examples[name], minlength=self._count) > 0 for name in names]
        return np.asarray(np.all(has, axis=0))

    def _means(self, examples: Mask) -> dict[str, float]:
        return dict(zip(self._grids, self._standings.means(examples).tolist(), strict=True))

    def order(self) -> list[str]:
        """The contenders by their means, and then the others by theirs."""
        shared = self._means(self._shared)
        others = [name for name in self._grids if name not in self._contenders]
        own = {name: self._means(self._shared_by([name]))[name] for name in others}
        order = [
            *sorted(self._contenders, key=lambda name: -shared[name]),
            *sorted(others, key=lambda name: (not len(self._examples[name]), -own[name])),
        ]
        return sorted(order, key=lambda name: name != self.leader)

    def _pairing(self, name: str) -> Pairing:
        """With the leader, on the examples that both have."""
        grid = self._grids[name]
        clusters = None
        if cluster := grid.project.cluster or self._grids[self.leader].project.cluster:
            clusters = np.zeros(self._count, dtype=np.int64)
            if len(grid.numbers):
                clusters[self._examples[name]] = grid.cluster_numbers(cluster)
        both = self._shared_by([self.leader, name])
        return Pairing(self._examples[self.leader], self._examples[name], both, clusters)

    def _p_values(self, name: str) -> tuple[float, float]:
        """One-sided: that it is behind the leader, and that it is ahead."""
        pairing = self._pairing(name)
        leader, own = map(list(self._grids).index, (self.leader, name))
        if test := self._standings.repeat_test(leader, own, pairing.expected):
            return test.p_values()
        scores = dict(zip(self._grids, self._standings.scores, strict=True))
        differences = (scores[name] - scores[self.leader])[pairing.expected]
        clusters = None if pairing.clusters is None else pairing.clusters[pairing.expected]
        totals = group_totals(differences, clusters)
        return drop_p_value(totals), drop_p_value(-totals)

    def _columns(self, name: str, key: str) -> tuple[Column, Column]:
        """The leader's and its own, to be compared on the rows that were run."""
        own = replace(self._grids[name].column(key), draws=None)
        return self._grids[self.leader].column(key), own

    def p_values(self) -> dict[str, float]:
        """Two-sided, as the leader was picked for being ahead, and corrected over the others."""
        others = [name for name in self._grids if name != self.leader]
        p_values = holm([min(1.0, 2 * self._p_values(name)[0]) for name in others])
        return dict(zip(others, p_values, strict=True))

    def would_pass(self, name: str) -> bool:
        """Whether it passes with the leader as its baseline, on the key and on every rule."""
        if name == self.leader:
            return True
        grid = self._grids[name]
        rules = [rule for rule in _rules(self._grids[self.leader]) if rule != self._key]
        if grid.not_run or not all(rule in grid.metrics for rule in rules):
            return False
        pairs = [self._columns(name, key) for key in (self._key, *rules)]
        pairing = self._pairing(name)
        slices = paired_slices(
            self._grids[self.leader], grid, pairing.baseline, pairing.candidate, None
        )
        ranked, *others = compare_columns(pairs, replace(pairing, slices=slices), self._margin)
        return ranked.verdict == "pass" and all(
            change.verdict in ("pass", None) for change in others
        )

    def doubts(self) -> list[str]:
        """Why no variant can be called the best."""
        if unfinished := [name for name, grid in self._grids.items() if grid.not_run]:
            causes = [grid.project.stopped for grid in self._grids.values() if grid.project.stopped]
            cause = f" {causes[0].message}" if causes else ""
            return [
                f"There is no best yet, as these are unfinished: {', '.join(unfinished)}.{cause}"
            ]
        summary = self._grids[self.leader].column(self._key).summary()
        if not summary.scored or summary.unscored - summary.crashed > summary.scored:
            return [f"There is no best, as too few rows have a score for {self._key}."]
        leader = self._grids[self.leader]
        sampling = leader.project.sampling
        if sampling and any(grid.project.id == sampling.behind for grid in self._grids.values()):
            rows = len(leader.numbers) + leader.not_needed
            return [
                f"There is no best: {self.leader} leads on {self._key}, but was dropped on "
                f"{sampling.key} after {len(leader.numbers):,} of {rows:,} rows. Resume the sweep "
                f"with {argument('stop_early', False)}."
            ]
        return self._breaches_beyond_rivals()

    def _breaches_beyond_rivals(self) -> list[str]:
        """No lead on the key makes up for a breach, as none does in `compare`."""
        found = []
        for rule in _rules(self._grids[self.leader]):
            rivals = [name for name in self.order() if self._keeps_better(name, rule)]
            if rivals and rule != self._key:
                found.append(
                    f"There is no best: {self.leader} leads on {self._key}, but breaches the rule "
                    f"{rule} more often than {', '.join(rivals)}. Mend it, or rank the others "
                    "without it."
                )
        return found

    def _keeps_better(self, name: str, rule: str) -> bool:
        """Whether it has fewer breaches than the leader, on the examples that both have graded."""
        if rule not in self._grids[name].metrics:
            return False
        excess = self._breach_shares(self.leader, rule) - self._breach_shares(name, rule)
        return bool(np.nansum(excess) > BREACH_SLACK)

    def _breach_shares(self, name: str, rule: str) -> Floats:
        """The share of each example's repeats that breach it. NaN where none has a result."""
        column = self._grids[name].column(rule)
        side = Side(column, self._examples[name], self._count)
        return side.mean(column.breached, column.status < UNSCORED)

    def notes(self) -> list[str]:
        found = []
        finished = [name for name in self._contenders if not self._grids[name].not_run]
        if len({frozenset(self._grids[name].examples) for name in finished}) > 1:
            found.append(
                "They did not all run the same rows. Each mean is over its own. The order is by "
                f"the {counted(int(self._shared.sum()), 'example')} that they share."
            )
        standings = self._standings
        lacks_score = (standings.at_worst < standings.at_best) & standings.applies
        for name, is_unknown in zip(self._grids, lacks_score, strict=True):
            if unknown := int(np.sum(is_unknown & self._shared_by([name]))):
                found.append(
                    f"{name} lacks a score for {self._key} on {counted(unknown, 'example')}. Its "
                    "mean leaves those rows out, and its place counts them as the worst score."
                )
        for name, grid in self._grids.items():
            if grid.crash_count:
                found.append(f"{name} crashed on {counted(grid.crash_count, 'row')}.")
        return found + self._rule_notes()

    def _rule_notes(self) -> list[str]:
        """Each variant that is not seen to keep a rule."""
        found = []
        rules = dict.fromkeys(rule for grid in self._grids.values() for rule in _rules(grid))
        for rule, (name, grid) in product(rules, self._grids.items()):
            if rule not in grid.metrics:
                found.append(f"{name} was not graded on the rule {rule}.")
                continue
            column = grid.column(rule)
            if breaches := int(column.breached.sum()):
                rows = counted(len(grid.numbers), "row")
                found.append(f"{name} breaches the rule {rule} on {breaches:,} of {rows}.")
            if unscored := int(np.sum(column.status == UNSCORED)):
                found.append(
                    f"{name} has no score for the rule {rule} on {counted(unscored, 'row')}."
                )
        return found
