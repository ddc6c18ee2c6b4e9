"""Finding the query in a reply, or in an agent's calls."""

from collections.abc import Mapping

from langchain_customeval._support.records import ABSENT, listed, lookup
from langchain_customeval._support.secrets import MASK
from langchain_customeval.core.case import Case
from langchain_customeval.evaluators.agents.calls_made import calls_made
from langchain_customeval.evaluators.execution.reading import FENCE, fenced_blocks
from langchain_customeval.evaluators.execution.statements import quotes
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.messages.calls import ToolCall
from langchain_customeval.traces.proof import masked, matches

_LANGUAGES = ("sql", "sqlite", "sqlite3", "postgres", "postgresql", "mysql", "tsql", "duckdb")
_STARTS = ("select", "with", "values", "from", "(", "--", "/*")


def query_in_text(text: str) -> str:
    """The last fence with a query, as drafts come before the answer, or else all of the text."""
    blocks = fenced_blocks(text, _LANGUAGES)
    if not blocks or quotes(text, FENCE):
        text = text.strip().removeprefix("SQLQuery:").strip()  # as LangChain's prompt asks
        return text[1:-1] if text.startswith("`") and text.endswith("`") else text
    queries = [block for block in blocks if block.lstrip().lower().startswith(_STARTS)]
    return (queries or blocks)[-1].strip()


def query_in_calls(case: Case, tool: str, argument: str | None) -> str | None:
    """That of the tool's last call. None where the trace proves that there was none."""
    made = calls_made(case)
    if gap := made.gap_for([tool]):  # A later call may be missing.
        raise gap
    calls = [one.call for one in made.calls if matches(one.call.name, [tool])]
    if not calls:
        made.check_names([tool])
        return None
    query = _query_argument(calls[-1], argument)
    if MASK in query and (made.trace.masked or case._outputs_masked):
        raise masked()
    return query_in_text(query)


def _query_argument(call: ToolCall, argument: str | None) -> str:
    """Empty where the model left it out."""
    if isinstance(call.args, str):
        return call.args
    if not isinstance(call.args, Mapping):
        message = f"The arguments of the call of {call.name} are not known."
        raise EvaluationError(ErrorKind.NO_EVIDENCE, message)
    texts = {name: value for name, value in call.args.items() if isinstance(value, str)}
    if argument is not None:
        query = lookup(call.args, argument)
        return "" if query is ABSENT else str(query)
    if len(texts) > 1:
        raise EvaluationError(
            ErrorKind.AMBIGUOUS_FIELD,
            f"{call.name} was given {listed(texts)}. Pass argument= to say which is the query.",
        )
    return next(iter(texts.values()), "")
