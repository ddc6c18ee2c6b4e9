"""Making functions and other people's evaluators work wherever ours do."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import Parameter
from typing import Any, Unpack, overload

from langchain_classic.evaluation.schema import StringEvaluator
from langsmith.evaluation import EvaluationResult, RunEvaluator, run_evaluator

from langchain_customeval._support.copying import private_copy
from langchain_customeval._support.signatures import signature_of
from langchain_customeval._support.threads import is_async
from langchain_customeval.core.arguments import no_trace
from langchain_customeval.core.case import Case
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.metric import Bounds, Metric
from langchain_customeval.core.options import TimedOptions, without_none
from langchain_customeval.core.resources import current_resources
from langchain_customeval.core.returned import read_score
from langchain_customeval.core.row_secrets import outgoing_redactor
from langchain_customeval.core.score import Score
from langchain_customeval.core.stand_ins import example_of, record_for_function, run_of
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError, no_output

# What a function gets for each parameter name: ours, then LangSmith's and openevals'.
_PARAMETERS: dict[str, Callable[[Case], Any]] = {
    "prediction": lambda case: case.prediction,
    "input": lambda case: case.input,
    "reference": lambda case: case.reference,
    "context": lambda case: case.context,
    "metadata": lambda case: case.metadata,
    "trace": lambda case: case.trace,
    "case": lambda case: case,
    "resources": lambda _: current_resources(),
    "run": run_of,
    "example": example_of,
    "inputs": lambda case: record_for_function(case.inputs, "input"),
    "outputs": lambda case: record_for_function(case.outputs, "output"),
    "reference_outputs": lambda case: record_for_function(case.expected, "output"),
}
# What a parameter shows of the parts that the store may not have kept as they were.
_STORED_PARTS: dict[str, Callable[[Case], Any]] = {
    "input": lambda case: case.input,  # which may be a step's
    "inputs": lambda case: case.inputs,
    "context": lambda case: case.context,
    "metadata": lambda case: case.metadata,
    "case": lambda case: case,
    "run": lambda case: case.outputs,
    "example": lambda case: [case.expected, case.metadata],
    "outputs": lambda case: case.outputs,
    "reference_outputs": lambda case: case.expected,
}
# Resources are shared on purpose, and `stand_ins` makes its own copies.
_NOT_COPIED = frozenset({"resources", "run", "example", "inputs", "outputs", "reference_outputs"})

EvaluatorLike = Evaluator | StringEvaluator | RunEvaluator | Callable[..., object]
"""Whatever `as_evaluator` accepts."""


def _argument(role: str, case: Case) -> Any:
    """What the function does to it must not reach other evaluators or the store."""
    value = _PARAMETERS[role](case)
    if role in _STORED_PARTS:
        case._check_stored(_STORED_PARTS[role](case))
    return value if role in _NOT_COPIED else private_copy(value)


class _Adapted(Evaluator):
    """Calls something foreign, whose keys may only show once it has run."""

    learns_keys = True
    runs_own_code = True
    _has_run = False
    _wrong_guess: str | None = None
    """The key that was guessed from the target's name, once its results have shown another."""

    def __init__(self, target: Any, names: Sequence[str], **options: Unpack[TimedOptions]) -> None:
        super().__init__(**options)
        self.target = target
        self._names = list(names)
        self.evaluation_name = self._names[0]

    def _metrics(self) -> list[Metric]:
        return [
            Metric(name, self.higher_is_better, self.bounds, replaces=self._wrong_guess)
            for name in self._names
        ]

    def _docstring(self) -> str | None:
        target = self.target.func if isinstance(self.target, partial) else self.target
        return target.__doc__ if isinstance(target.__doc__, str) else None

    def _settings(self) -> Mapping[str, Any]:
        return {"the evaluator": self._constructor_args["target"]}

    def _to_scores(self, result: Any) -> list[Score]:
        if isinstance(result, Mapping) and "results" in result:
            result = result["results"]
        results = result if isinstance(result, list) else [result]
        items = [_without_langsmith_types(item) for item in results]
        if not items:
            raise EvaluationError(ErrorKind.INVALID_SCORE, "The evaluator returned an empty list.")
        names = [_key_of(item) or self._names[0] for item in items]
        if len(set(names)) < len(names):
            raise ValueError(f"Several results share a key: {names}.")
        if new_names := [name for name in names if name not in self._names]:
            self._learn_names(new_names, are_all_new=len(new_names) == len(names))
        self._has_run = True
        keys = [(self._by_name.get(name) or Metric(name)).key for name in names]
        return [read_score(item, key, self.bounds) for item, key in zip(items, keys, strict=True)]

    def _learn_names(self, new_names: list[str], *, are_all_new: bool) -> None:
        """From now on, file a failure under the keys that successes have."""
        if are_all_new and not self._has_run:
            # The user's `key` stands for a lone name, whichever that is.
            keeps_its_key = self.key and len(new_names) == len(self._names) == 1
            if not keeps_its_key:
                self._wrong_guess = self.feedback_keys[0]
            self._names = new_names
        else:
            self._names = self._names + new_names
        for cached in ("_by_name", "metrics"):
            vars(self).pop(cached, None)


def _key_of(result: Any) -> str | None:
    if isinstance(result, Score):
        return result.key
    return result.get("key") if isinstance(result, dict) else None


def _without_langsmith_types(result: Any) -> Any:
    """A result that `read_score` takes. A dict loses its empty fields and LangChain's run info."""
    if isinstance(result, EvaluationResult):
        has_failed = (result.extra or {}).get("error")
        result = result.model_dump(include={"key", "score", "value", "comment", "metadata"})
        if has_failed:
            result["error"] = result["comment"] or "The evaluator failed."
    if isinstance(result, Mapping):
        return {
            name: value for name, value in result.items() if value is not None and name != "__run"
        }
    return result


class _Function(_Adapted):
    def __init__(self, target: Any, names: Sequence[str], **options: Unpack[TimedOptions]) -> None:
        super().__init__(target, names, **options)
        self._roles: dict[str, str] = {}  # by the parameter's name
        self._positional: list[str] = []
        required: list[str] = []
        for name, parameter in signature_of(target).parameters.items():
            if parameter.kind in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL):
                continue
            if name in _PARAMETERS:
                self._roles[name] = name
            if parameter.default is Parameter.empty:
                required.append(name)
            if parameter.kind is Parameter.POSITIONAL_ONLY:
                self._positional.append(name)
        if len(required) == 1 and required[0] not in _PARAMETERS:
            self._roles[required[0]] = "prediction"
        if unknown := [name for name in required if name not in self._roles]:
            raise InputError(
                f"{names[0]}() takes {unknown[0]!r}, which no run can supply. "
                f"Name its parameters from: {', '.join(_PARAMETERS)}."
            )
        required_roles = {self._roles[name] for name in required}
        self.requires_prediction = "prediction" in required_roles
        self.requires_input = "input" in required_roles
        self.requires_reference = "reference" in required_roles
        self.requires_context = "context" in required_roles
        self._requires_trace = "trace" in required_roles
        self.reads_trace = not {"trace", "case", "run", "context"}.isdisjoint(self._roles.values())

    def _call(self, case: Case) -> Any:
        if self._requires_trace and case._whole_trace is None:
            raise no_trace(self.evaluation_name)
        values = {name: _argument(role, case) for name, role in self._roles.items()}
        if "outputs" in values and all(value is None for value in values["outputs"].values()):
            raise no_output()
        positional = [values.pop(name) for name in self._positional]
        return self.target(*positional, **values)


class _SyncFunction(_Function):
    def _evaluate_strings(self, *, case: Case) -> Any:
        return self._call(case)


class _AsyncFunction(_Function):
    async def _aevaluate_strings(self, *, case: Case) -> Any:
        return await self._call(case)


class _ForeignStrings(_Adapted):
    higher_is_better = None

    def __init__(self, target: StringEvaluator, **options: Unpack[TimedOptions]) -> None:
        super().__init__(target, [target.evaluation_name], **options)
        self.requires_input = target.requires_input
        self.requires_reference = target.requires_reference

    def _evaluate_strings(self, *, case: Case) -> Any:
        # LangChain warns about an input or reference that was not asked for.
        given = case.input if self.requires_input else None
        references = case.references if self.requires_reference else [None]
        if len(references) > 1 and self.higher_is_better is None:
            raise EvaluationError(
                ErrorKind.INVALID_INPUT,
                f"{self.evaluation_name} takes one reference, and this row has several. Pass "
                "higher_is_better= to as_evaluator, and the best of them counts.",
            )
        texts = [case.prediction, given, references]  # which it may send to a model
        prediction, given, references = outgoing_redactor().json(texts)
        results = [
            self.target.evaluate_strings(prediction=prediction, input=given, reference=reference)
            for reference in references
        ]
        best = max if self.higher_is_better else min
        return (
            results[0] if len(results) == 1 else best(results, key=lambda result: result["score"])
        )


class _ForeignRuns(_Adapted):
    higher_is_better = None
    requires_prediction = False

    def _evaluate_strings(self, *, case: Case) -> Any:
        return self.target.evaluate_run(_argument("run", case), _argument("example", case))


@overload
def as_evaluator(
    target: None = None,
    *,
    higher_is_better: bool | None = None,
    bounds: Bounds | None = None,
    is_rule: bool | Mapping[str, Any] | None = None,
    key: str | None = None,
    input_key: str | None = None,
    prediction_key: str | None = None,
    reference_key: str | None = None,
    context_key: str | None = None,
    timeout: float | None = None,
) -> Callable[[EvaluatorLike], Evaluator]: ...


@overload
def as_evaluator(
    target: EvaluatorLike,
    *,
    higher_is_better: bool | None = None,
    bounds: Bounds | None = None,
    is_rule: bool | Mapping[str, Any] | None = None,
    key: str | None = None,
    input_key: str | None = None,
    prediction_key: str | None = None,
    reference_key: str | None = None,
    context_key: str | None = None,
    timeout: float | None = None,
) -> Evaluator: ...


def as_evaluator(
    target: EvaluatorLike | None = None,
    *,
    higher_is_better: bool | None = None,
    bounds: Bounds | None = None,
    is_rule: bool | Mapping[str, Any] | None = None,
    key: str | None = None,
    input_key: str | None = None,
    prediction_key: str | None = None,
    reference_key: str | None = None,
    context_key: str | None = None,
    timeout: float | None = None,
) -> Evaluator | Callable[[EvaluatorLike], Evaluator]:
    """Turn a function, a `StringEvaluator` or a `RunEvaluator` into an `Evaluator`.

    It also works as a decorator, with or without arguments.

    A function, sync or async, names its parameters after what it needs: `prediction`, `input`,
    `reference`, `context`, `metadata`, `trace`, `case` or `resources`; LangSmith's `run` and
    `example`; or the `inputs`, `outputs` and `reference_outputs` of openevals. A lone parameter of
    any other name is the prediction.

    In those three dicts, a dict from a column gives its own fields, and a conversation gives
    `messages`. A column's whole value is `["output"]` or `["input"]`, whatever its name.

    Args:
        target: The function or the evaluator. Leave it out to get a decorator.
        higher_is_better: The direction of the scores. True by default for a function. For another
            library's evaluator it is unknown until you say, and an unknown direction is never
            gated.
        bounds: The lowest and highest possible score.
        is_rule: Whether any score short of the best fails a gate, as in `Evaluator`.
        key: The feedback key, in place of the target's name. With several keys, their prefix.
        input_key: The field that holds the input, as in `Evaluator`.
        prediction_key: The field that holds the prediction.
        reference_key: The field that holds the reference.
        context_key: The field that holds the context.
        timeout: Seconds after which grading one row leaves it unscored.

    Returns:
        An `Evaluator`, or without `target` a decorator that makes one.

    Raises:
        InputError: If `target` is a class or is not callable, or has a parameter that no run can
            supply.

    Example:
        >>> @as_evaluator
        ... def is_polite(prediction):
        ...     return "please" in prediction.lower()
        >>> is_polite.invoke("Please hold.")["score"]
        True
    """
    options = without_none(
        higher_is_better=higher_is_better,
        bounds=bounds,
        is_rule=is_rule,
        key=key,
        input_key=input_key,
        prediction_key=prediction_key,
        reference_key=reference_key,
        context_key=context_key,
        timeout=timeout,
    )
    if target is None:
        return lambda decorated: as_evaluator(decorated, **options)
    if isinstance(target, Evaluator) and not options:
        return target
    return _adapt(target, options)


def _adapt(target: object, options: dict[str, Any]) -> Evaluator:
    """A new evaluator for the target, which the caller may change."""
    if isinstance(target, Evaluator):
        return target.with_options(**options)
    if isinstance(target, type):
        raise InputError(f"{target.__name__} is a class. Pass an instance: {target.__name__}().")
    if isinstance(target, RunEvaluator):
        return _ForeignRuns(target, target.feedback_keys or [_name(target)], **options)
    if isinstance(target, StringEvaluator):
        return _ForeignStrings(target, **options)
    if callable(target):
        adapter = _AsyncFunction if is_async(target) else _SyncFunction
        return adapter(target, _keys(target), **options)
    raise InputError(f"{target!r:.80} is not an evaluator or a function.")


def _keys(function: Any) -> list[str]:
    """The keys that LangSmith can read from a function's source, or else its name."""
    try:
        return run_evaluator(function).feedback_keys or [_name(function)]
    except (ValueError, TypeError, AttributeError):  # not one of LangSmith's signatures
        return [_name(function)]


def _name(target: Any) -> str:
    target = target.func if isinstance(target, partial) else target
    return str(getattr(target, "__name__", type(target).__name__)).strip("<>")
