"""Builds the statements that are sent for a feed's `query`."""

import re
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlparse import lexer, tokens

_SINCE = ":since"


class _Token(NamedTuple):
    text: str
    """As `sqlalchemy.text` takes it."""
    keyword: str
    """The upper-case text outside any parentheses, else empty."""


class FeedQuery:
    """A query with a `:since` parameter is sent as written. Any other is wrapped in a filter."""

    def __init__(self, query: str, dialect: sa.Dialect) -> None:
        self._dialect = dialect
        self._tokens = _tokenize(query)
        self.has_since_parameter = any(token.text == _SINCE for token in self._tokens)

    def bind_since(self, since: datetime) -> sa.TextClause:
        return sa.text(_join(self._tokens)).bindparams(since=since)

    def select_no_rows(self) -> sa.TextClause:
        return self._wrap("where 1 = 0")

    def select_rows(self, time_column: str, since: datetime | str | None) -> sa.TextClause:
        column = _escape_colons(self._dialect.identifier_preparer.quote(time_column))
        if since is None:
            return self._wrap(f"order by {column}")
        return self._wrap(f"where {column} >= {_SINCE} order by {column}").bindparams(since=since)

    def _wrap(self, clauses: str) -> sa.TextClause:
        prefix, body, suffix = "", _join(self._tokens), ""
        if self._dialect.name == "mssql":
            prefix, body, suffix = _split_transact_sql(self._tokens)
        # The newline ends a trailing comment. Oracle accepts no AS before a table alias.
        return sa.text(f"{prefix}select * from ({body}\n) feed_rows {clauses}{suffix}")


def _tokenize(query: str) -> list[_Token]:
    """Split `query`, without the semicolons and comments before and after its statement."""
    lexed: list[tuple[Any, str]] = list(lexer.tokenize(query))
    code_indexes = [
        index
        for index, (token_type, text) in enumerate(lexed)
        if token_type not in tokens.Comment and text.strip() not in ("", ";")
    ] or [0]
    result, depth = [], 0
    for _, text in lexed[code_indexes[0] : code_indexes[-1] + 1]:
        depth += (text == "(") - (text == ")")
        keyword = "" if depth else " ".join(text.upper().split())
        result.append(_Token(text if text == _SINCE else _escape_colons(text), keyword))
    return result


def _escape_colons(text: str) -> str:
    """`sqlalchemy.text` reads an unescaped colon as a parameter, even in a literal or comment."""
    return re.sub(r"\\?:", r"\\:", text)


def _join(query_tokens: list[_Token]) -> str:
    return "".join(token.text for token in query_tokens)


def _split_transact_sql(query_tokens: list[_Token]) -> tuple[str, str, str]:
    """Return the WITH clause, the SELECT and the OPTION clause.

    SQL Server rejects WITH and OPTION in a derived table, and ORDER BY without TOP or OFFSET.
    """
    keywords = [token.keyword for token in query_tokens]
    start = keywords.index("SELECT") if keywords[:1] == ["WITH"] and "SELECT" in keywords else 0
    end = option_start = keywords.index("OPTION") if "OPTION" in keywords else len(keywords)
    if "ORDER BY" in keywords and not {"TOP", "OFFSET"}.intersection(keywords):
        end = keywords.index("ORDER BY")
    option = _join(query_tokens[option_start:])
    return _join(query_tokens[:start]), _join(query_tokens[start:end]), option and f" {option}"
