"""What the text of a query says, by sqlglot's parser."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ErrorLevel, SqlglotError
from sqlglot.tokenizer_core import TokenType

from langchain_customeval.failures import ErrorKind, EvaluationError, InputError

_QUERY_STARTS = frozenset(
    {TokenType.SELECT, TokenType.WITH, TokenType.VALUES, TokenType.FROM, TokenType.L_PAREN}
)
_WRITING = frozenset({TokenType.INSERT, TokenType.UPDATE, TokenType.DELETE, TokenType.INTO})
_UNREADABLE = (SqlglotError, RecursionError)
_WORDS_OF_ORDER = ("order", "limit", "offset", "fetch", "top")


@dataclass(frozen=True)
class Ordering:
    """How a query orders and cuts its rows.

    Attributes:
        is_ordered: Whether the outer query has an ORDER BY.
        is_cut: Whether it also has a LIMIT or an OFFSET.
        offset: How many rows that skips.
        has_other_cuts: Whether there is a LIMIT or an OFFSET anywhere else.
    """

    is_ordered: bool = False
    is_cut: bool = False
    offset: int = 0
    has_other_cuts: bool = False


def check_dialect(dialect: str | None) -> None:
    try:
        Dialect.get_or_raise(dialect)
    except ValueError as error:
        raise InputError(f"dialect must be one of sqlglot's. {error}") from None


def only_reads(text: str, dialect: str | None) -> bool:
    """Whether it is one query. One that cannot be parsed is left for the database to refuse."""
    try:
        kinds = [token.token_type for token in sqlglot.tokenize(text, dialect)]
    except SqlglotError:
        return False
    while kinds and kinds[-1] is TokenType.SEMICOLON:
        kinds.pop()
    if not kinds or kinds[0] not in _QUERY_STARTS or TokenType.SEMICOLON in kinds:
        return False
    try:
        return _parse(text, dialect).find(exp.DML, exp.DDL, exp.Into) is None
    except _UNREADABLE:
        return _WRITING.isdisjoint(kinds)


def quotes(text: str, part: str) -> bool:
    """Whether the text is SQL that has this part inside a string."""
    try:
        tokens = sqlglot.tokenize(text)
    except SqlglotError:
        return False
    quoted = sum(token.text.count(part) for token in tokens if token.token_type is TokenType.STRING)
    return quoted == text.count(part) > 0 and tokens[0].token_type in _QUERY_STARTS


@lru_cache(maxsize=4096)
def ordering_of(reference: str, dialect: str | None) -> Ordering:
    """Read it from a query that the database has accepted."""
    # Parsing takes longer than most queries, and without these words it could find nothing.
    if not any(map(reference.lower().__contains__, _WORDS_OF_ORDER)):
        return Ordering()
    try:
        tree = _parse(reference, dialect)
    except _UNREADABLE as error:
        cause = str(error).partition("\n")[0]
        raise EvaluationError(
            ErrorKind.INVALID_INPUT,
            f"The reference cannot be parsed, so its order is not known: {cause} "
            "Check dialect=, or write it in another way.",
        ) from None
    outer = _ordered_query(tree)
    has_other_cuts = bool(_cut_queries(tree, outer))
    if outer is None:
        return Ordering(has_other_cuts=has_other_cuts)
    offset = outer.args.get("offset")
    skipped = int(offset.expression.to_py()) if offset and offset.expression.is_int else 0
    return Ordering(True, _is_cut(outer), max(0, skipped), has_other_cuts)


@lru_cache(maxsize=4096)
def outer_ties_broken(
    reference: str, dialect: str | None, width: int, first: int | None
) -> tuple[str, str]:
    """The `first` rows of an ordered query without its own cut, with ties broken up and down."""
    tree = _parse(reference, dialect).copy()
    outer = _ordered_query(tree)
    assert outer is not None
    outer.set("offset", None)
    outer.set("limit", None if first is None else exp.Limit(expression=exp.Literal.number(first)))
    return _both_ways(tree, [(outer, width)], dialect)


@lru_cache(maxsize=4096)
def other_ties_broken(reference: str, dialect: str | None, width: int) -> tuple[str, str]:
    """The query, with ties broken up and down at each of its other cuts."""
    tree = _parse(reference, dialect).copy()
    queries = _cut_queries(tree, _ordered_query(tree))
    widths = [width if query is tree else len(query.selects) for query in queries]
    return _both_ways(tree, list(zip(queries, widths, strict=True)), dialect)


@lru_cache(maxsize=2)
def _parse(text: str, dialect: str | None) -> exp.Expr:
    """Copy the tree before any change to it."""
    reader = Dialect.get_or_raise(dialect)
    # A comment after the last semicolon would be a statement of its own.
    tokens = [token for token in reader.tokenize(text) if token.token_type != TokenType.SEMICOLON]
    tree = next(iter(reader.parser().parse(tokens, text)), None)
    if tree is None:
        raise SqlglotError("It is empty.")
    return tree


def _ordered_query(tree: exp.Expr) -> exp.Expr | None:
    """The outer query, if it has an ORDER BY. It may stand in brackets."""
    while isinstance(tree, exp.Subquery) and not (tree.args.get("order") or _is_cut(tree)):
        tree = tree.this
    return tree if tree.args.get("order") else None


def _is_cut(query: exp.Expr) -> bool:
    return bool(query.args.get("limit") or query.args.get("offset"))


def _cut_queries(tree: exp.Expr, but: exp.Expr | None) -> list[exp.Query]:
    queries = (node for node in tree.walk() if isinstance(node, exp.Query))
    return [query for query in queries if query is not but and _is_cut(query)]


def _both_ways(
    tree: exp.Expr, widths: Sequence[tuple[exp.Expr, int]], dialect: str | None
) -> tuple[str, str]:
    """Columns are named by number, which works with `*`, aliases, DISTINCT and UNION alike."""
    writer = Dialect.get_or_raise(dialect)
    terms = []
    for query, width in widths:
        if not query.args.get("order"):
            query.set("order", exp.Order(expressions=[]))
        for number in range(1, width + 1):
            terms.append(exp.Ordered(this=exp.Literal.number(number)))
            query.args["order"].append("expressions", terms[-1])
    texts = []
    for is_descending in (False, True):
        for term in terms:
            term.set("desc", is_descending)
            # One order must be the exact reverse of the other, nulls included.
            term.set("nulls_first", is_descending != (writer.NULL_ORDERING == "nulls_are_small"))
        texts.append(writer.generate(tree, copy=False, unsupported_level=ErrorLevel.IGNORE))
    return texts[0], texts[1]
