"""What the application did for one row."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, cast, get_args

from langchain_core.messages import AIMessage
from langchain_core.messages.ai import UsageMetadata, add_usage

from langchain_customeval._support.values import Encoder, decode
from langchain_customeval.messages.prices import cost_of
from langchain_customeval.messages.usage import AppUsage, Tokens, Usage, reported_tokens, tier_in

Kind = Literal["model", "tool", "retriever", "chain", "agent", "pause"]
StepStatus = Literal["done", "failed", "rejected", "pending"]
KINDS: frozenset[Kind] = frozenset(get_args(Kind))
WRAPPERS: tuple[Kind, ...] = ("chain", "agent")
"""The kinds of step that only hold others."""


@dataclass(frozen=True, slots=True)
class Exchange:
    """A request to a chat model, as replay needs it.

    Attributes:
        request: A hash of the model, its settings, the messages and the tools.
        reply: The message exactly as the model gave it.
        start, end: When the model was really asked, which for a replayed step is an earlier run.
    """

    request: str
    reply: AIMessage
    start: float
    end: float


@dataclass(slots=True)
class Step:
    """One thing that an application did. Every source of traces gives this form.

    Attributes:
        kind: "model", "tool", "retriever", "chain", "agent" for the run of a graph, or "pause" for
            a graph's wait at an interrupt.
        name: The name of what was called. A pause that is about a call has the tool's name.
        inputs: A model's messages, a tool's arguments, a retriever's query, a pause's question, or
            else the input. None where they are not known.
        outputs: A model's `AIMessage`, a tool's result, a retriever's documents, the answer to a
            pause, or else the output. None where the step failed or never ended.
        error: Why the step failed, if it did.
        parent: The index in `Trace.steps` of the step that made this one.
        start: When it began, in seconds since the epoch. None for a step known only from messages.
        end: When it ended, in the same form.
        usage: A model's tokens, as LangChain's `usage_metadata`, where it reported them.
        cost: What those cost in US dollars, where the price is known.
        model: The name of a model step's model.
        call_id: The id of the model's request that a tool step answers, or a pause is about.
        structured: Whether a model was asked for structured output, which may look like a tool
            call.
        uncut_index: In a trace that was cut to be stored, the index that the step had before.
        id: The source's own id for the step, which may be any text.
        status: "done"; "failed", with an `error`; "rejected" by a reviewer; or "pending", where
            nothing shows that it ended.
        tools: The names of the tools that a model was offered.
        hidden: True where its source did not record all of its inputs and outputs.
        stubbed: True where a `Stub` answered in place of the tool or retriever.
        replayed: True where a model's reply is the baseline's, and no request was sent.
        saved_seconds: What the replayed requests in it took in the baseline. `latency` adds this.
        exchange: What a later run needs to replay a model's step.
        reasoning: What a model thought before its reply, where its provider shows that.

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
    id: str | None = None
    status: StepStatus = "done"
    tools: list[str] | None = None
    hidden: bool | None = None
    stubbed: bool | None = None
    replayed: bool | None = None
    saved_seconds: float | None = None
    exchange: Exchange | None = field(default=None, repr=False, compare=False)
    reasoning: str | None = None

    def __post_init__(self) -> None:
        if self.error is not None:
            self.status = "failed"

    def fail(self, error: str) -> None:
        """Mark the step as failed.

        Args:
            error: Why it failed. An earlier reason is kept.
        """
        self.error = self.error or error
        self.status = "failed"

    @property
    def latency(self) -> float | None:
        """How many seconds the step took, or would have taken without replay."""
        if self.start is None or self.end is None:
            return None
        return self.end - self.start + (self.saved_seconds or 0)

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
        billed = self.usage and self.usage | tier_in(reply.response_metadata)
        self.cost = cost_of(self.model, None, None, billed) if billed else None


class Stray(NamedTuple):
    """Steps of one kind and name that belong to no known row, and so may be this one's.

    Nothing else is kept of them, as they may be another user's request.
    """

    kind: Kind
    name: str
    times: int


class Gap(NamedTuple):
    """Why a trace's source may have missed steps: of one kind or, with None, of any."""

    cause: str
    kind: Kind | None = None


@dataclass(slots=True)
class Trace:
    """The steps that the application took for one row.

    An evaluator gets it by taking a parameter named `trace`. An application may return one beside
    its output, as the whole record of what it did.

    Attributes:
        steps: The steps, in order of their start.
        omitted: The kinds of which some steps are missing, as the trace was too large or was not
            stored. Such a trace cannot show that something did not happen.
        masked: Whether an API key in it was masked when it was stored.
        strays: The `kind`, `name` and `times` of the steps that ran meanwhile and belong to no
            known row.
        shows_loop: Whether its source vouches that it is the agent's own record, so that it shows
            "no call" even without a step.
        gaps: The `cause` of each loss at its source, such as a sampled span, and the `kind` of step
            that it may hide. Such a trace cannot show that something did not happen.
        span: The OpenTelemetry span that scores are tied to: its trace's id and its own, in hex and
            joined by "-".

    Example:
        >>> from langchain_customeval import Step
        >>> trace = Trace([Step("chain", "agent"), Step("tool", "search", parent=0)])
        >>> [step.name for step in trace.of_kind("tool")]
        ['search']
    """

    steps: list[Step] = field(default_factory=list)
    omitted: frozenset[Kind] = frozenset()
    masked: bool = False
    strays: tuple[Stray, ...] = ()
    shows_loop: bool = False
    gaps: tuple[Gap, ...] = ()
    span: str | None = None

    @property
    def says_nothing(self) -> bool:
        """Whether it has no step, and no word of any."""
        return not (self.steps or self.omitted or self.strays or self.shows_loop or self.gaps)

    def of_kind(self, kind: Kind) -> list[Step]:
        """Return the steps of one kind, in order.

        Args:
            kind: A `Step.kind`, such as "tool".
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
                total.add(Usage(requests=1, unreported=1))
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
        return replace(self, steps=steps, omitted=self.omitted | lost)

    def followed_by(self, other: "Trace") -> "Trace":
        """Return a trace of these steps and then another's, with the gaps of both.

        Args:
            other: The later trace.
        """
        offset = len(self.steps)
        later = [
            step if step.parent is None else replace(step, parent=step.parent + offset)
            for step in other.steps
        ]
        return replace(
            self,
            steps=self.steps + later,
            omitted=self.omitted | other.omitted,
            strays=self.strays + other.strays,
            gaps=self.gaps + other.gaps,
            span=other.span or self.span,
        )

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
    data: dict[str, Any] = {
        "steps": steps,
        "shared": shared,
        "omitted": sorted(trace.omitted),
        "masked": trace.masked,
        "strays": list(map(list, trace.strays)),
        "shows_loop": trace.shows_loop,
    }
    if trace.gaps or trace.span:
        data |= {"gaps": list(map(list, trace.gaps)), "span": trace.span}
    return data


def trace_from_json(data: dict[str, Any]) -> Trace:
    shared: list[Any] = []
    for item in data["shared"]:  # each may hold earlier ones
        shared.append(decode(item, shared))
    steps = [_stored_step(decode(step, shared)) for step in data["steps"]]
    strays = tuple(Stray(*stray) for stray in data.get("strays", ()))
    omitted = frozenset(data["omitted"])
    shows_loop = data.get("shows_loop", False)
    gaps = tuple(Gap(*gap) for gap in data.get("gaps", ()))
    return Trace(steps, omitted, data["masked"], strays, shows_loop, gaps, data.get("span"))


def _stored_step(fields: dict[str, Any]) -> Step:
    if "status" not in fields and fields.keys().isdisjoint(("end", "outputs")):  # in format 3
        fields["status"] = "pending"
    return Step(**fields)
