"""An evaluator without its interfaces: what it measures, and how it grades one case."""

import asyncio
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self, Unpack

from langchain_customeval._support.batching import Batcher
from langchain_customeval._support.copying import private_copy
from langchain_customeval._support.loops import run_sync
from langchain_customeval._support.secrets import redact
from langchain_customeval._support.threads import in_thread
from langchain_customeval.core.arguments import Argument, plan_arguments, read_arguments
from langchain_customeval.core.case import Case
from langchain_customeval.core.fields import NO_KEYS, FieldKeys
from langchain_customeval.core.metric import Bounds, Metric
from langchain_customeval.core.options import (
    DECLARATIONS,
    Options,
    TimedOptions,
    read_declarations,
    without_none,
)
from langchain_customeval.core.returned import failed_scores, read_scores
from langchain_customeval.core.row_secrets import grading_row
from langchain_customeval.core.score import Score
from langchain_customeval.core.signature import (
    ConstructorSignature,
    named_arguments,
    parameters_of_users_class,
)
from langchain_customeval.core.spec import (
    Spec,
    describe,
    describe_code,
    describe_settings,
    shortened,
)
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError

_SYNC = "_evaluate_strings"
_ASYNC = "_aevaluate_strings"
_BATCH = "_evaluate_batch"
_METHODS = (_SYNC, _ASYNC, _BATCH)
# Cached properties, which a copy with other options must work out again.
_DERIVED = ("_batcher", "_field_keys", "_by_name", "_argument_plan", "metrics", "spec")


class Grader:
    """The half of `Evaluator` that an author works with. Subclass `Evaluator`, and not this."""

    higher_is_better: bool | None = True
    bounds: Bounds | None = None
    geometric: bool = False
    is_rule: bool = False
    """True has a gate fail on any new breach, whatever the margin."""
    requires_prediction: bool = True
    requires_input: bool = False
    requires_reference: bool = False
    requires_context: bool = False
    version: int = 1
    """Raise this when scores change for a reason that the spec cannot see."""
    blocking: bool = True
    """False promises that the sync method is quick and does no I/O: no thread, no trace."""
    reads_trace: bool = True
    """False promises that the application's steps do not matter, so they need not be fetched."""
    calls_judge: bool = False
    """True promises that every model call goes through `llm/`, so a dry run may grade."""
    runs_own_code: bool = False
    """Whether it runs code of the user's or of another library, which may call a model itself."""
    learns_keys: bool = False
    """True says that its keys may only show once it has run."""
    returns_many: bool = False
    """True gives `{"results": [...]}` even where there is one result."""

    key: str | None = None
    input_key: str | None = None
    prediction_key: str | None = None
    reference_key: str | None = None
    context_key: str | None = None

    __signature__ = ConstructorSignature()
    _authored: ClassVar[tuple[str, ...]] = ()
    """The grading methods that the nearest class with any of them defines."""
    _is_builtin: ClassVar[bool] = False
    """Whether that class is this package's, and so does not change its arguments."""
    _operational: ClassVar[frozenset[str]] = frozenset(
        {"api_key", "batch_size", "cache", "device", "logger", "timeout", *Options.__annotations__}
    )
    """Constructor arguments that do not change a score, and so are not in the spec."""
    _time_limit: float | None = None
    _keeps_time: bool = False
    """Whether it stops its own work in time, so that a runner's limit would only time its queue."""
    _declared: Mapping[str, Any] = {}
    """What the options say of every metric, in place of what the class does."""
    _has_parts: bool = False
    """Whether it also scores each field of the data, under its own key, a dot and the name."""
    _constructor_args: dict[str, Any]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        attributes: set[str] = set()  # of the classes from `cls` up to the method's author
        for base in cls.__mro__[: cls.__mro__.index(Grader)]:
            attributes.update(vars(base))
            if methods := tuple(name for name in _METHODS if name in vars(base)):
                cls._authored = methods
                cls._is_builtin = base.__module__.startswith("langchain_customeval.")
                break
        if cls._authored and not cls._is_builtin:
            cls.runs_own_code = True
            # A parent's promises do not cover the user's method.
            for promise in {"blocking", "reads_trace"} - attributes:
                setattr(cls, promise, True)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if not cls._authored:
            raise TypeError(f"{cls.__name__} must define one of {', '.join(_METHODS)}.")
        self = super().__new__(cls)
        # Taken from the arguments, because attributes may also hold state such as counters.
        given = named_arguments(cls, args, kwargs)
        # The parameters of a user's own constructor are settings, whatever they are called.
        own = parameters_of_users_class(cls)
        settings = {
            name: value
            for name, value in given.items()
            if name in own or name not in cls._operational
        }
        self._constructor_args = describe_settings(settings)
        return self

    def __init__(self, **options: Unpack[TimedOptions]) -> None:
        if unknown := options.keys() - TimedOptions.__annotations__.keys():
            raise TypeError(f"{type(self).__name__} takes no option {min(unknown)!r}.")
        if "timeout" in options:
            self._time_limit = options.pop("timeout")
            if self._time_limit is not None and not self._time_limit > 0:
                raise InputError(f"timeout must be above 0, not {self._time_limit}.")
            self.blocking = self.blocking or self._time_limit is not None
        given: dict[str, Any] = dict(options)
        declared = {name: given.pop(name) for name in DECLARATIONS if name in given}
        for name in declared.keys() & self._declared.keys():
            vars(self).pop(name, None)
        self._declared = without_none(**{**self._declared, **read_declarations(declared)})
        vars(self).update(given)
        vars(self).update(
            {name: self._declared[name] for name in DECLARATIONS if name in self._declared}
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {', '.join(self.feedback_keys)}>"

    # What an author writes: one of these three.

    def _evaluate_strings(self, *_: Any, **arguments: Any) -> Any:
        """Grade one case. Takes any of prediction, input, reference, context, trace and case."""
        if self.batched:
            return self._batcher.submit(arguments["case"]).result()
        return run_sync(self._aevaluate_strings(**arguments))

    async def _aevaluate_strings(self, *_: Any, **arguments: Any) -> Any:
        """The async form of `_evaluate_strings`."""
        if self.batched:
            return await asyncio.wrap_future(self._batcher.submit(arguments["case"]))
        return await in_thread(self._evaluate_strings, **arguments)

    def _evaluate_batch(self, cases: list[Case]) -> Sequence[Any]:
        """Grade many cases: one result each, or an exception in its place. One call at a time."""
        raise NotImplementedError

    # What an author may override.

    @cached_property
    def evaluation_name(self) -> str:
        """The feedback key, unless `key` is given. Set it as a class attribute."""
        return type(self).__name__

    def _metrics(self) -> Sequence[Metric]:
        """What is measured. With more than one, return a list of `Score`s with these keys."""
        return [Metric(self.evaluation_name, self.higher_is_better, self.bounds, self.geometric)]

    def _settings(self) -> Mapping[str, Any]:
        """All that affects a score. By default, the constructor's arguments."""
        return self._constructor_args

    # What it measures

    @cached_property
    def spec(self) -> Spec:
        """Its name, version and arguments as JSON, and a hash of each method of a user's own."""
        fields = {f"{name}_key": key for name, key in self._field_keys._asdict().items() if key}
        arguments = describe({**self._settings(), **fields})
        spec = {"name": type(self).__name__, "version": self.version}
        spec["arguments"] = {name: shortened(value) for name, value in arguments.items()}
        if code := describe_code(type(self)):
            spec["code"] = code
        return spec

    @cached_property
    def metrics(self) -> list[Metric]:
        """The metrics under their feedback keys, known before anything runs."""
        return list(self._by_name.values())

    @property
    def feedback_keys(self) -> list[str]:
        """The keys under which its scores are reported."""
        return [metric.key for metric in self.metrics]

    def metric(self, key: str) -> Metric:
        """Return the metric of a score that this evaluator gave, declared or not.

        Args:
            key: The score's feedback key.
        """
        declared = next((metric for metric in self.metrics if metric.key == key), None)
        if declared:
            return declared
        if self._has_parts:
            return replace(self.metrics[0], key=key, part_of=self.metrics[0].key)
        metric = Metric(
            key, self.higher_is_better, self.bounds, is_rule=self.is_rule, spec=self.spec
        )
        return replace(metric, **self._declared)

    def gives(self, key: str) -> bool:
        """Return whether a key is one of its own, which may be that of a field of the data.

        Args:
            key: A feedback key.
        """
        is_a_part = self._has_parts and key.startswith(f"{self.metrics[0].key}.")
        return is_a_part or key in self.feedback_keys

    @cached_property
    def _by_name(self) -> dict[str, Metric]:
        """The metrics under their feedback keys, by the names that `_metrics` gave them."""
        declared = [replace(metric, **self._declared) for metric in self._metrics()]
        return {
            metric.key: replace(
                metric,
                key=self._feedback_key(metric.key, is_only=len(declared) == 1),
                is_rule=self._declared.get("is_rule", metric.is_rule or self.is_rule),
                spec=metric.spec or self.spec,
                criterion=metric.criterion or _first_paragraph(self._docstring()),
            )
            for metric in declared
        }

    def _feedback_key(self, name: str, *, is_only: bool) -> str:
        if not self.key:
            return name
        return self.key if is_only else f"{self.key}.{name}"

    def _docstring(self) -> str | None:
        """Says what is measured, for the people who label."""
        return type(self).__doc__

    # Grading

    @property
    def batched(self) -> bool:
        """Whether calls are gathered into batches, so that more in flight is faster."""
        return _BATCH in self._authored

    def grade(self, case: Case) -> list[Score]:
        """Grade a case, without tracing.

        Args:
            case: What to grade.

        Returns:
            One `Score` for each feedback key. A failure gives unscored results, and is never
            raised.
        """
        if self._authored[0] == _ASYNC or self._time_limit:
            return run_sync(self.agrade(case))
        if not self.blocking:
            return self._grade_on_this_thread(case)
        with grading_row(case, self._field_keys) as graded:
            return self._grade_on_this_thread(graded)

    async def agrade(self, case: Case, *, timeout: float | None = None) -> list[Score]:
        """The async form of `grade`.

        Args:
            case: What to grade.
            timeout: A runner's limit in seconds, for an evaluator without one of its own. Judges
                and batched models are exempt, as they wait in a queue.

        Returns:
            One `Score` for each feedback key.
        """
        if not self.blocking and self._authored == (_SYNC,):
            return self._grade_on_this_thread(case)
        with grading_row(case, self._field_keys) as graded:
            return await self._grade_in_time(graded, timeout)

    async def _grade_in_time(self, case: Case, timeout: float | None) -> list[Score]:
        limit = self._time_limit
        if limit is None and not (self.calls_judge or self.batched or self._keeps_time):
            limit = timeout
        try:
            async with asyncio.timeout(limit) as deadline:
                if self._authored == (_SYNC,):
                    return await in_thread(self._grade_on_this_thread, case)
                return self._to_scores(await self._aevaluate_strings(**self._arguments_for(case)))
        except (Exception, SystemExit) as error:
            if deadline.expired():
                message = f"{self.evaluation_name} gave no result in {limit:g} s. Raise timeout=."
                timed_out = EvaluationError(ErrorKind.TIMEOUT, message)
                return failed_scores(timed_out, self.feedback_keys)
            return failed_scores(error, self.feedback_keys)

    def _grade_on_this_thread(self, case: Case) -> list[Score]:
        try:
            return self._to_scores(self._evaluate_strings(**self._arguments_for(case)))
        except (Exception, SystemExit) as error:  # SystemExit would end a gate with status 0.
            return failed_scores(error, self.feedback_keys)

    @cached_property
    def _batcher(self) -> Batcher[Case]:
        return Batcher(self._evaluate_batch)

    @cached_property
    def _field_keys(self) -> FieldKeys:
        return FieldKeys(self.input_key, self.prediction_key, self.reference_key, self.context_key)

    @cached_property
    def _argument_plan(self) -> list[Argument]:
        required = [name for name in FieldKeys._fields if getattr(self, f"requires_{name}")]
        method = None if self.batched else getattr(self, self._authored[0])
        return plan_arguments(method, required)

    def _arguments_for(self, case: Case) -> dict[str, Any]:
        if self._field_keys != NO_KEYS:
            case = case.with_keys(self._field_keys)
        arguments = read_arguments(self._argument_plan, case, self.evaluation_name)
        if self._is_builtin:
            return arguments
        for name in arguments.keys() & {"case", "context", "input"}:
            case._check_stored(arguments[name])
        # What a user's code does to its arguments must not reach other evaluators or the store.
        return private_copy(arguments)

    def _to_scores(self, result: Any) -> list[Score]:
        return read_scores(result, self._by_name)


def _first_paragraph(docstring: str | None) -> str | None:
    paragraph = inspect.cleandoc(docstring or "").partition("\n\n")[0]
    return redact(" ".join(paragraph.split())) or None
