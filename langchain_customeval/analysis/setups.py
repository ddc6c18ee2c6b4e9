"""How two experiments were run: their models, prompts, cost, data and repeats."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from langchain_customeval.core.spec_changes import changes
from langchain_customeval.messages.text import display_text, transcript
from langchain_customeval.reports import formats
from langchain_customeval.reports.changed import Difference, Setups
from langchain_customeval.results.comparability import planned_the_same
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.traces.reported import messages_in

_ROWS_TRIED = 3


def compare_setups(old: Experiment, new: Experiment) -> Setups:
    def both(name: str, read: Callable[[Experiment], str | None]) -> Difference:
        return Difference(name, read(old), read(new))

    compared = [
        both("model", _models),
        Difference("prompt", *_prompts(old, new)),
        both("cost", _cost),
        _data(old, new),
        both("repeats", _repeats),
        both("time", _time),
    ]
    before, after = (formats.flat_metadata(one.metadata) for one in (old, new))
    for name in before | after:
        if before.get(name) != after.get(name):
            compared.append(Difference(name, before.get(name), after.get(name)))
    plans = old._project.plan, new._project.plan
    apps = [plan.app for plan in plans if plan and plan.application]
    found = changes(apps[0], apps[1], "the application") if len(apps) == 2 else []
    return Setups(compared, [f"In the code: {'; '.join(dict.fromkeys(found))}."] if found else [])


def _models(experiment: Experiment) -> str | None:
    return ", ".join(experiment.store.results.app_models(experiment._project)) or None


def _prompts(old: Experiment, new: Experiment) -> tuple[str | None, str | None]:
    """Those of the first model call on one example, which both have if they share any."""
    before, after = old._grid, new._grid
    known = set(before.examples)
    shared = (place for place, example in enumerate(after.examples) if example in known)
    places = [place for _, place in zip(range(_ROWS_TRIED), shared, strict=False)]
    pairs = [(before.examples.index(after.examples[place]), place) for place in places]
    if not pairs and known and after.examples:
        return _prompt(old, 0, is_shared=False), _prompt(new, 0, is_shared=False)
    found = (
        (_prompt(old, was, is_shared=True), _prompt(new, now, is_shared=True)) for was, now in pairs
    )
    return next(filter(all, found), (None, None))


def _prompt(experiment: Experiment, place: int, *, is_shared: bool) -> str | None:
    """The system messages or, without any, all that was sent on an example that both have."""
    [row] = experiment.rows([int(experiment._grid.numbers[place])])
    calls = row.recording.model_calls() if row.recording else []
    if not calls or calls[0].inputs is None:
        return None
    messages = messages_in(calls[0].inputs) or []
    if system := [str(message.text) for message in messages if message.type == "system"]:
        return "\n".join(system)
    return (transcript(messages) or display_text(calls[0].inputs)) if is_shared else None


def _cost(experiment: Experiment) -> str | None:
    overview = experiment._overview()
    used: Mapping[str, Any] = overview["app_usage"]
    if not used["requests"]:
        return None
    rows = overview["rows"]
    tokens = f"{(used['input_tokens'] + used['output_tokens']) / rows:,.0f} tokens a row"
    if used["cost"] is None:
        return None if used["unreported"] else f"{tokens}, at an unknown price"
    return f"{formats.money(1000 * used['cost'] / rows)} for 1,000 rows, at {tokens}"


def _time(experiment: Experiment) -> str | None:
    latency = experiment._overview()["latency"]
    return f"{formats.seconds(latency['median'])} a row (median)" if latency else None


def _repeats(experiment: Experiment) -> str:
    repeats = experiment._grid.repeats
    return str(1 if repeats is None else np.bincount(repeats).max())


def _data(old: Experiment, new: Experiment) -> Difference:
    """The same examples are the same data, whatever their files are called."""
    overviews = old._overview(), new._overview()
    if (
        planned_the_same(old._grid, new._grid)
        or overviews[0]["examples"] == overviews[1]["examples"]
    ):
        return Difference("data", "same", "same")
    before, after = set(old._grid.examples), set(new._grid.examples)
    texts = [
        f"{overview['dataset']}: {formats.counted(len(own), 'example')}"
        + (f", {len(own - other):,} of them only here" if own - other else "")
        for overview, own, other in zip(overviews, (before, after), (after, before), strict=True)
    ]
    edited = ", with other inputs, references or contexts" if before == after else ""
    return Difference("data", texts[0], texts[1] + edited)
