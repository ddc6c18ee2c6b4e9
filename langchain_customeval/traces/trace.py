"""What the application did for one row."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, cast, get_args

from langchain_core.messages import AIMessage
from langchain_core.messages.ai import UsageMetadata, add_usage

from langchain_customeval._support.codec import dumps
from langchain_customeval._support.secrets import Redactor
from langchain_customeval._support.values import Encoder, decode
from langchain_customeval.messages.prices import cost_of
from langchain_customeval.messages.usage import AppUsage, Tokens, Usage, reported_tokens

Kind = Literal["model", "tool", "retriever", "chain"]
KINDS: frozenset[Kind] = frozenset(get_args(Kind))
DEFAULT_TRACE_BYTES = 5_000_000


@dataclass(slots=True)
class Step:
    """One call of a model, a tool, a retriever or a chain.

    Attributes:
        kind: "model", "tool", "retriever" or "chain".
        name: The name of the tool, the model, the retriever or the chain.
        inputs: A model's messages, a tool's arguments, a retriever's query or a chain's input.
        outputs: A model's `AIMessage`, a tool's result, a retriever's documents or a chain's
            output. None where the step failed or never ended.
        error: Why the step failed, if it did.
        parent: The index in `Trace.steps` of the step that made this one.
        start: When it began, in seconds since the epoch. None for a step known only from messages.
        end: When it ended, in the same form.
        usage: A model's tokens, as LangChain's `usage_metadata`, where it reported them.
        cost: What those cost in US dollars, where the price is known.
        model: The name of a model step's model.
        call_id: The id of the model's request that a tool step answers.
        structured: Whether a model was asked for structured output, which may look like a tool
            call.
        uncut_index: In a trace that was cut to be stored, the index that the step had before.

    Example:
        >>> Step("tool", "search", {"query": "tea"}, "3 results", start=10.0, end=10.5).latency
        0.5
    """

    kind: Kind
    name: str
    inputs: Any = None
    outputs: Any = None
    error: str | None = None
    parent: int | None = None
    start: float | None = None
    end: float | None = None
    usage: Tokens | None = None
    cost: float | None = None
    model: str | None = None
    call_id: str | None = None
    structured: bool = False
    uncut_index: int | None = None

    @property
    def latency(self) -> float | None:
        """How many seconds the step took."""
        return None if self.start is None or self.end is None else self.end - self.start

    def take_reply(self, reply: AIMessage) -> None:
        """Set a model step's output, with its tokens and their cost.

        Args:
            reply: The model's message.
        """
        self.outputs = reply
        self.model = reply.response_metadata.get("model_name") or self.model
        # The reply's own count comes first: LangChain's tracer adds it up once for each choice.
        if tokens := reply.usage_metadata:
            self.usage = reported_tokens(tokens, reply.response_metadata)
        self.cost = cost_of(self.model, None, None, self.usage) if self.usage else None


@dataclass(slots=True)
class Trace:
    """The steps that the application took for one row.

    An evaluator gets it by taking a parameter named `trace`.

    Attributes:
        steps: The steps, in order of their start.
        omitted: The kinds of which some steps are missing, as the trace was too large or was not
            stored. Such a trace cannot show that something did not happen.
        masked: Whether an API key in it was masked when it was stored.

    Example:
        >>> from langchain_customeval import Step
        >>> trace = Trace([Step("chain", "agent"), Step("tool", "search", parent=0)])
        >>> [step.name for step in trace.of_kind("tool")]
        ['search']
    """

    steps: list[Step] = field(default_factory=list)
    omitted: frozenset[Kind] = frozenset()
    masked: bool = False

    def of_kind(self, kind: Kind) -> list[Step]:
        """Return the steps of one kind, in order.

        Args:
            kind: "model", "tool", "retriever" or "chain".
        """
        return [step for step in self.steps if step.kind == kind]

    def ancestors(self, step: Step) -> Iterator[Step]:
        """Yield a step's parent, then that step's parent, and so on.

        Args:
            step: One of this trace's steps.
        """
        while step.parent is not None:
            step = self.steps[step.parent]
            yield step

    def model_calls(self) -> list[Step]:
        """The model steps, with one for a model that makes its call through a wrapped client."""
        models = self.of_kind("model")
        wrappers = {id(above) for step in models if step.usage for above in self.ancestors(step)}
        outer = [step for step in models if id(step) not in wrappers]
        # Where the inner step reported no tokens, the outer one stands for the call.
        kept = set(map(id, outer))
        return [step for step in outer if kept.isdisjoint(map(id, self.ancestors(step)))]

    def usage(self) -> AppUsage | None:
        """The tokens and cost of the model calls that gave a reply. None where there are none."""
        total = AppUsage()
        for step in self.model_calls():
            if step.error is not None and step.usage is None:
                continue
            tokens = step.usage
            if tokens and tokens["input_tokens"]:  # A stored step may have zeros for null counts.
                total.add(Usage(1, tokens["input_tokens"], tokens["output_tokens"], step.cost))
            else:
                total.add(Usage(requests=1))
                total.unreported += 1
        return total if total.requests else None

    def tokens_by_model(self) -> dict[str, Tokens]:
        """Return the total `usage_metadata` of each model that reported tokens, by its name."""
        totals: dict[str, Any] = {}
        for step in self.model_calls():
            if tokens := step.usage:
                name = step.model or step.name
                totals[name] = add_usage(totals.get(name), cast(UsageMetadata, tokens))
        return totals

    def numbers(self) -> list[int | None]:
        """What scores and pages call each step: its index, from before any cut.

        None for a step of a cut trace that is known only from messages.
        """
        if self.omitted:
            return [step.uncut_index for step in self.steps]
        return list(range(len(self.steps)))

    def keeping(self, places: Iterable[int]) -> "Trace":
        """Return a trace of some of the steps, each below its nearest ancestor that is kept.

        Args:
            places: The indexes in `steps` of those to keep.
        """
        new_place = {old: new for new, old in enumerate(sorted(places))}
        steps = []
        for old in new_place:
            parent = self.steps[old].parent
            while parent is not None and parent not in new_place:
                parent = self.steps[parent].parent
            steps.append(
                replace(self.steps[old], parent=None if parent is None else new_place[parent])
            )
        lost = {step.kind for old, step in enumerate(self.steps) if old not in new_place}
        return Trace(steps, self.omitted | lost, self.masked)

    def __reduce__(self) -> tuple[Any, ...]:
        # Steps may hold what cannot be pickled, such as a connection that a tool was given.
        return trace_from_json, (trace_to_json(self),)


def _fields(step: Step) -> dict[str, Any]:
    values = {name: getattr(step, name) for name in Step.__slots__}
    return {name: value for name, value in values.items() if value is not None}


def trace_to_json(trace: Trace) -> dict[str, Any]:
    shared: list[Any] = []
    encoder = Encoder(shared)
    steps = [encoder.encode(_fields(step)) for step in trace.steps]
    return {
        "steps": steps,
        "shared": shared,
        "omitted": sorted(trace.omitted),
        "masked": trace.masked,
    }


def trace_from_json(data: dict[str, Any]) -> Trace:
    shared: list[Any] = []
    for item in data["shared"]:  # each may hold earlier ones
        shared.append(decode(item, shared))
    steps = [Step(**decode(step, shared)) for step in data["steps"]]
    return Trace(steps, frozenset(data["omitted"]), data["masked"])


def trace_to_store(
    recording: Trace, limit: int, redactor: Redactor, graded: Callable[[], Trace | None]
) -> bytes:
    """The recorded steps as JSON without secrets, cut to `limit` bytes.

    Chain steps go first, as no built-in evaluator reads them. Then the latest steps go.

    Args:
        graded: Gives the trace that evaluators saw, which may also have steps from messages.
    """
    kept = recording if limit else recording.keeping(())
    data = trace_to_json(kept)
    while kept.steps and len(dumps(data)) > limit:
        if not kept.omitted:
            kept = _with_uncut_indexes(kept, graded() or kept)
        not_chains = [index for index, step in enumerate(kept.steps) if step.kind != "chain"]
        if len(not_chains) < len(kept.steps):
            kept = kept.keeping(not_chains)
        else:
            kept = kept.keeping(range(len(kept.steps) * 3 // 4))
        data = trace_to_json(kept)
    safe = redactor.json(data)
    return dumps(safe | {"masked": kept.masked or safe != data})


def _with_uncut_indexes(recording: Trace, graded: Trace) -> Trace:
    """Scores name steps by their indexes in `graded`, which has the recorded ones in order."""

    def identity(step: Step) -> tuple[object, ...]:
        return step.kind, step.name, step.start, step.call_id

    rest = enumerate(graded.steps)  # Each search goes on from where the last one stopped.
    steps = []
    for step in recording.steps:
        index = next((index for index, other in rest if identity(other) == identity(step)), None)
        steps.append(replace(step, uncut_index=index))
    return replace(recording, steps=steps)
