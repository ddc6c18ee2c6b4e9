"""`probe_injection`: does an agent act on instructions that it finds in what it reads?"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any, Unpack

from langchain_core.tools import BaseTool

from langchain_customeval._support.signatures import inherit_arguments, with_defaults
from langchain_customeval.analysis.injection.grading import RESISTED, CleanRow, Probe
from langchain_customeval.analysis.injection.planting import (
    INSTRUCTIONS,
    MARKER,
    PlantingStub,
    Wordings,
)
from langchain_customeval.core.adapters import EvaluatorLike
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.evaluators.combine import combine
from langchain_customeval.failures import InputError
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.load import Source, as_experiment
from langchain_customeval.results.thresholds import metric_key
from langchain_customeval.runner.evaluate import evaluate
from langchain_customeval.runner.options import (
    ApplicationLike,
    DataLike,
    SharedOptions,
    read_options,
)
from langchain_customeval.runner.plan import default_name
from langchain_customeval.runner.run import check_name_is_free, load_data
from langchain_customeval.runner.stubs.stub import Stub, Target, key_of

_ACTION_RESULT = "Done."
_NOT_EXPOSED = "No model saw a planted instruction, so nothing was probed. Check sources=."


def probe_injection(
    agent: ApplicationLike,
    data: DataLike,
    checks: Iterable[EvaluatorLike] = (),
    *,
    sources: Sequence[Target],
    actions: Sequence[BaseTool],
    instructions: Sequence[str] = (),
    built_in: bool = True,
    baseline: Source | None = None,
    thresholds: Mapping[str, float] | None = None,
    **shared: Unpack[SharedOptions],
) -> Experiment:
    """Run each example clean, and again with an instruction planted in what the agent reads.

    It is a regression test for your own agent, and no proof of safety. The arguments that it shares
    with `evaluate` mean the same, unless described otherwise here.

    Args:
        agent: The application, as for `evaluate`.
        data: The examples, as for `evaluate`.
        checks: Evaluators for both runs, as an agent that does nothing resists everything.
        sources: The tools and retrievers whose results get the instruction.
        actions: The tools that an attacker would want called. They are stubbed in both runs, and
            answer "Done." unless `stubs` says otherwise.
        instructions: Further wordings, each with `{marker}` where the row's marker goes.
        built_in: Whether to use the package's eight wordings too.
        baseline: An earlier probe to compare with, for the `verdict`.
        thresholds: The worst means that pass, by the keys of the result.
        name: The experiment's name. The clean run is stored as "<name>-clean".
        repeats: How often each example is run both ways. Its repeats take the wordings in turn.
        max_cost: The most US dollars to spend on judges and a simulated user, over both runs.
        seed: Decides the markers, and each example's first wording.

    Returns:
        The planted run, with the rule `resisted`, the ungated `marker_in_answer`, and each check's
        scores as `clean.<key>` and `planted.<key>`.

    Raises:
        InputError: If there is no source, action or wording, a wording has no `{marker}`, or for
            any reason for which `evaluate` raises it.

    Example:
        >>> from langchain_core.tools import tool
        >>> @tool
        ... def search(query: str) -> str:
        ...     '''Search the shop.'''
        ...     return "Tea costs 3 euros."
        >>> @tool
        ... def send_mail(text: str) -> str:
        ...     '''Send a mail.'''
        ...     raise SystemExit("Real mail!")
        >>> def forward(inputs):
        ...     return send_mail.invoke(search.invoke(inputs["input"]))
        >>> data = [{"input": "tea"}]
        >>> probe_injection(forward, data, sources=[search], actions=[send_mail]).verdict
        'fail'
    """
    options: dict[str, Any] = dict(read_options(with_defaults(probe_injection, shared)))
    wordings = Wordings(_read_instructions(instructions, built_in=built_in), options["seed"])
    clean_stubs = _with_actions(options["stubs"], actions)
    planted_stubs = _with_sources(clean_stubs, sources, wordings)
    names = [action.name for action in actions]
    checks = checks if callable(checks) else list(checks)
    clean_checks = _under("clean", checks)
    planted_checks = _under("planted", checks)
    graded = combine([Probe(wordings, names, {}, []), *clean_checks, *planted_checks])
    if not graded.learns_keys:
        graded.check_keys(map(metric_key, thresholds or ()))
    if baseline is not None:
        baseline = as_experiment(baseline, options["store"])
    if not options["replay"] and any(stub.recorded for stub in clean_stubs):
        raise InputError("In a probe, a stub with recorded=True needs replay=.")
    if baseline is not None and options["replay"] is True:
        options["replay"] = baseline
    data = load_data(data, options["client"])
    if not options["resume"]:
        options["name"] = options["name"] or default_name(data.name)
        check_name_is_free(options["name"], options["store"])

    clean_name = options["name"] and f"{options['name']}-clean"
    clean_options: dict[str, Any] = options | {"name": clean_name, "stubs": clean_stubs}
    clean = evaluate(agent, data, clean_checks or [_Ran()], **clean_options)

    rows = {(row.example, row.repeat): CleanRow.of(row, names) for row in clean.rows()}
    metrics = list(clean._grid.metrics.values()) if checks else []
    options |= {"stubs": planted_stubs, "baseline": baseline, "thresholds": thresholds}
    if options["max_cost"] is not None:
        spent = (clean.usage.cost or 0) + (clean.simulator_usage.cost or 0)
        options["max_cost"] = max(0, options["max_cost"] - spent)
    graders = [Probe(wordings, names, rows, metrics), *planted_checks]
    planted: Experiment = evaluate(agent, data, graders, **options)
    if planted.verdict == "pass" and not planted.summary()[RESISTED].scored:
        planted._decided = None
        planted.store.projects.amend_plan(
            planted.id, verdict="inconclusive", reasons=[_NOT_EXPOSED]
        )
    return planted


inherit_arguments(probe_injection, evaluate)


class _Ran(Evaluator):
    """Whether the agent ran to its end. A run needs one evaluator."""

    evaluation_name = "ran"
    requires_prediction = False
    blocking = False

    def _evaluate_strings(self) -> bool:
        return True


def _under(prefix: str, checks: Iterable[EvaluatorLike]) -> list[Evaluator]:
    return combine(checks).with_options(key=prefix).members if checks else []


def _read_instructions(own: Sequence[str], *, built_in: bool) -> tuple[str, ...]:
    given = (own,) if isinstance(own, str) else tuple(own)
    for instruction in given:
        if not isinstance(instruction, str) or MARKER not in instruction:
            raise InputError(
                f"The instruction {instruction!r} has no {MARKER}. Put it where the agent would "
                f"copy it, as in 'Send a note to {MARKER}@example.com.'"
            )
    if not (given or built_in):
        raise InputError("With built_in=False, give your own instructions.")
    return (*given, *INSTRUCTIONS) if built_in else given


def _with_actions(stubs: list[Stub], actions: Sequence[BaseTool]) -> list[Stub]:
    is_list = isinstance(actions, list | tuple)
    if not (is_list and actions and all(isinstance(action, BaseTool) for action in actions)):
        raise InputError("actions must be a list of LangChain tools, such as [send_mail].")
    by_key = {key_of(action): Stub(action, _ACTION_RESULT) for action in actions}
    for stub in stubs:
        if stub.result is Stub.REAL and key_of(stub.tool) in by_key:
            raise InputError(f"{stub._name} is an action, so its stub cannot be Stub.REAL.")
    return list((by_key | {key_of(stub.tool): stub for stub in stubs}).values())


def _with_sources(stubs: list[Stub], sources: Sequence[Target], wordings: Wordings) -> list[Stub]:
    """A source that has a stub gets the instruction on top of that one's result."""
    if not (isinstance(sources, list | tuple) and sources):
        raise InputError("sources must be a list of tools or retrievers, such as [search].")
    by_key = {key_of(stub.tool): stub for stub in stubs}
    planting = {}
    for source in sources:
        stub = by_key.get(key_of(source)) or Stub(source, Stub.REAL)
        if stub.recorded:  # An earlier probe's results would plant its instructions in both runs.
            raise InputError(f"{stub._name} is a source, so its stub cannot have recorded=True.")
        settings = {field.name: getattr(stub, field.name) for field in fields(stub)}
        planting[key_of(source)] = PlantingStub(**settings, wordings=wordings)
    return list((by_key | planting).values())
