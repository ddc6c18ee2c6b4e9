"""`Stub`: what a tool gives in place of doing its work."""

import enum
import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool, ToolException

from langchain_customeval._support.codec import dumps
from langchain_customeval._support.copying import private_copy
from langchain_customeval._support.signatures import signature_of
from langchain_customeval.core.row import Row
from langchain_customeval.failures import ErrorKind, Failure, InputError
from langchain_customeval.messages.text import as_document, same_json
from langchain_customeval.runner.replay.baseline import Earlier
from langchain_customeval.runner.stubs.real_tool import RealTool
from langchain_customeval.traces.trace import Step

Target = BaseTool | BaseRetriever
_ROLES = ("arguments", "row", "real")
_ENTRY_POINTS = ("invoke", "ainvoke", "run", "arun")


class _Unset(enum.Enum):
    NO_RESULT = "no result"


@dataclass
class RowCalls:
    """What the stubs know of one row, or with no `row`, of the calls that belong to none.

    Attributes:
        counts: How often each tool has been called with the same arguments.
        failure: Why the row cannot be scored, if a stub had no result to give.
    """

    row: Row | None = None
    earlier: Earlier | None = None
    counts: Counter[bytes] = field(default_factory=Counter)
    failure: Failure | None = None


@dataclass
class Call:
    """One call of a stubbed tool. It has no `step` where it belongs to no row."""

    real: RealTool
    calls: RowCalls
    step: Step | None


@dataclass(frozen=True)
class Stub:
    """Stands in for a LangChain tool or retriever while `evaluate(..., stubs=)` runs.

    It holds on every thread, inside any graph, and for every tool of the same name. The tool's
    description and its check of the arguments stay as they are.

    It also holds for `setup`, the evaluators and Ray's workers. A retriever is stubbed as the one
    object. After the run, a row that timed out, and a thread that the run left at work, get a
    `RuntimeError` from the tool.

    Args:
        tool: The tool or retriever.
        result: A value, an exception to raise, `Stub.REAL` for the real tool's result, or a
            function, sync or async. That takes any of `arguments`, the `row`, and `real`, a
            `RealTool`. `row` is None for a call that belongs to no row. A retriever's documents
            can be given as texts.
        recorded: Whether to give what the tool gave in the baseline, for the same example, repeat
            and arguments. Any other call gets `result`, or without one leaves the row unscored.
        fail_rate: The share of calls that raise `error` instead.
        error: What those raise. By default a `TimeoutError`.
        seed: Decides which calls fail, whatever the order in which the rows are run.

    Raises:
        InputError: If `tool` is neither, there is no result, or `fail_rate` is not from 0 to 1.

    Example:
        >>> from langchain_core.tools import tool
        >>> from langchain_customeval import evaluate, is_empty
        >>> @tool
        ... def refund(order: str) -> str:
        ...     '''Pay an order back.'''
        ...     raise SystemExit("Real money!")
        >>> app = lambda inputs: refund.invoke({"order": inputs["input"]})
        >>> stubs = [Stub(refund, "Paid.")]
        >>> [row] = evaluate(app, [{"input": "A1"}], [is_empty], stubs=stubs).rows()
        >>> row.outputs, row.trace.steps[0].stubbed
        ({'output': 'Paid.'}, True)
    """

    tool: Target
    result: Any = _Unset.NO_RESULT
    _: KW_ONLY
    recorded: bool = False
    fail_rate: float = 0.0
    error: BaseException | type[BaseException] | None = None
    seed: int = 0

    @staticmethod
    def REAL(real: RealTool) -> Any:  # noqa: N802
        """The `result` that runs the real tool, as for the calls that `fail_rate` spares.

        Args:
            real: The call.
        """
        return real.invoke()

    def __post_init__(self) -> None:
        _check_target(self.tool)
        if self.result is _Unset.NO_RESULT and not self.recorded:
            raise InputError(
                f"The stub of {self._name} needs a result, or recorded=True. To run the real "
                "tool, pass Stub.REAL."
            )
        if not 0 <= self.fail_rate <= 1:
            raise InputError(f"fail_rate must be from 0 to 1, not {self.fail_rate}.")
        if self.error is not None and not (is_exception(self.error) and self.fail_rate):
            raise InputError("error must be an exception, and goes with a fail_rate above 0.")
        if callable(self.result) and not is_exception(self.result):
            _roles_of(self.result)

    @property
    def _name(self) -> str:
        return self.tool.name or self.tool.get_name()

    def _answer(self, call: Call) -> Any:
        """It blocks, so an async tool's call makes it on a thread."""
        row = call.calls.row
        asked = dumps([self._name, call.real._arguments])
        turn = call.calls.counts[asked]
        call.calls.counts[asked] += 1
        draw = dumps([self.seed, row and row.example, row and row.repeat, turn]) + asked
        if self.fail_rate and random.Random(draw).random() < self.fail_rate:
            raise private_copy(self.error) or TimeoutError(f"{self._name} did not answer.")
        if self.recorded and (steps := _same_steps(call)):
            return private_copy(steps[min(turn, len(steps) - 1)].outputs)
        if self.result is _Unset.NO_RESULT:
            message = (
                f"The baseline has no result of {self._name} for these arguments. Give its stub "
                "a result for such calls, or make a new baseline."
            )
            call.calls.failure = Failure(ErrorKind.NO_EVIDENCE, message)
            raise ToolException(message)
        if is_exception(self.result):
            raise private_copy(self.result)  # One object would gather every call's traceback.
        if not callable(self.result):
            result = private_copy(self.result)
            return _as_documents(result) if isinstance(self.tool, BaseRetriever) else result
        given = {"arguments": call.real._arguments, "row": row, "real": call.real}
        return call.real._finished(self.result(*(given[role] for role in _roles_of(self.result))))


def _as_documents(result: Any) -> list[Any]:
    """A suite can only write them as texts or mappings."""
    items = result if isinstance(result, list | tuple) else [result]
    return [Document(one) if isinstance(one, str) else as_document(one) or one for one in items]


def key_of(target: Target) -> Hashable:
    """A tool is known by its name, as it may be copied or made anew. A retriever has none."""
    return target.name if isinstance(target, BaseTool) else id(target)


def read_stubs(stubs: Iterable[Stub] | Stub | None) -> list[Stub]:
    given = [stubs] if isinstance(stubs, Stub) else list(stubs or ())
    keys = set()
    for stub in given:
        if not isinstance(stub, Stub):
            raise InputError(f"stubs takes Stub(tool, result), not {type(stub).__name__}.")
        if key_of(stub.tool) in keys:
            raise InputError(f"There are two stubs of {stub._name}. Give it one.")
        keys.add(key_of(stub.tool))
    return given


def _check_target(target: object) -> None:
    if not isinstance(target, Target):
        raise InputError(
            f"Only a LangChain tool or retriever can be stubbed, not {type(target).__name__}. "
            "Make a function one with @tool, and give the application that."
        )
    if not isinstance(target, BaseTool):
        return
    for name in _ENTRY_POINTS:
        if not getattr(type(target), name).__module__.startswith("langchain_core."):
            raise InputError(
                f"{target.name} has its own {name}(), which a stub could not keep from running. "
                "Move its work into _run()."
            )


def is_exception(value: object) -> bool:
    return issubclass(value if isinstance(value, type) else type(value), BaseException)


def _roles_of(function: Callable[..., Any]) -> list[str]:
    """What to pass it, in order. A parameter of another name gets the role of its position."""
    roles: list[str] = []
    for position, parameter in enumerate(signature_of(function).parameters.values()):
        is_optional = parameter.default is not parameter.empty
        if parameter.kind is parameter.VAR_POSITIONAL:
            return [*roles, *_ROLES[position:]]
        if parameter.kind is parameter.VAR_KEYWORD or (
            is_optional and parameter.name not in _ROLES
        ):
            break
        if position >= len(_ROLES) or parameter.kind is parameter.KEYWORD_ONLY:
            raise InputError(
                f"A stub's function cannot take {parameter.name!r}. Its parameters are arguments, "
                "row and real, and none is keyword-only."
            )
        roles.append(parameter.name if parameter.name in _ROLES else _ROLES[position])
    return roles


def _same_steps(call: Call) -> list[Step]:
    """The baseline's calls of this tool with these arguments that have their results."""
    earlier = call.calls.earlier
    if earlier is None or call.step is None:
        return []
    steps = [
        step
        for step in earlier.trace.of_kind(call.step.kind)
        if step.name == call.step.name and same_json(step.inputs, call.step.inputs)
    ]
    return list(filter(earlier.is_intact, steps))
