"""Notices that a reply is one page of several, and says how to get the next."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from yarl import URL

from agents.tools.kinds.http.client import HttpReply

_TOTAL_HEADERS = ("X-Total-Count", "X-Total", "Total-Count", "Total", "X-Pagination-Total-Count", "X-WP-Total")
_MORE_FIELDS = ("more", "has_more", "hasMore")
_PAGE = ("page", "page_number", "pageNumber", "page[number]", "_page")
_OFFSET = ("offset", "skip", "$skip", "start", "startAt", "page[offset]", "_start")
_SIZE = ("limit", "per_page", "perPage", "page_size", "pageSize", "page[size]", "size", "_limit")
_MAX_STEP_LENGTH = 2_000


def more_pages(reply: HttpReply, sent: URL, arguments: Mapping[str, str]) -> str:
    """A line to put under the result, or "" if the reply shows no sign of another page.

    `arguments` names the tool's argument for each query parameter that has one.
    """
    body = reply.body
    count, total = _count(body), _total(reply)
    figures = f": this one has {count} of {total} items" if count is not None and total and count < total else ""
    if "next" in reply.links:
        return f"\n[More pages{figures}. {_advice(_changes(sent, reply.links['next']), arguments)}]"
    if reply.links.keys() & {"prev", "previous", "first", "last"}:
        return ""
    step = _next_step(sent, count, arguments)
    if isinstance(body, dict) and any(body.get(field) is True for field in _MORE_FIELDS):
        return f"\n[More pages{figures}. {_advice(step, arguments)}]"
    if not (count and total):
        return ""
    page, size = _number(sent, _PAGE), _number(sent, _SIZE)
    if page is None or page <= 1:
        is_last = (_number(sent, _OFFSET) or 0) + count >= total
        return "" if is_last else f"\n[More pages{figures}. {_advice(step, arguments)}]"
    if page * count >= total or (size and (page - 1) * size + count == total):
        return ""
    # The earlier pages may have been longer than this one, which would make it the last.
    return f"\n[Page {page}{figures}, so there may be more pages. {_advice(step, arguments)}]"


def without_page_note(result: str) -> str:
    return re.sub(r"\n\[(More pages|Page [0-9]+)[.:,][^\n]*\]\Z", "", result)


def _advice(step: Mapping[str, str], arguments: Mapping[str, str]) -> str:
    given = {arguments[name]: value for name, value in step.items() if name in arguments}
    if given and len(text := ", ".join(map(_assignment, given.items()))) <= _MAX_STEP_LENGTH:
        return f"For the next, call again with the same arguments and {text}."
    if step and not given:
        wanted = ", ".join(step)[:100]
        return f"This tool has no argument for the query's {wanted}, so say that the result is incomplete."
    return "Ask for the next if the tool has an argument for that. Otherwise say that the result is incomplete."


def _assignment(argument: tuple[str, str]) -> str:
    name, value = argument
    return f"{name}={value if re.fullmatch(r'[0-9]+', value) else json.dumps(value, ensure_ascii=False)}"


def _changes(sent: URL, following: URL) -> dict[str, str]:
    """The query parameters in which the link to the next page differs from the request."""
    return {name: value for name, value in following.query.items() if value not in sent.query.getall(name, [])}


def _next_step(sent: URL, count: int | None, arguments: Mapping[str, str]) -> dict[str, str]:
    """The parameter that leads to the next page, where no link gives it, going by the usual names."""
    for known in (sent.query, arguments):
        if page := next((name for name in _PAGE if name in known), None):
            current = _number(sent, [page])
            return {page: str(2 if current is None else current + 1)}
        if count and (offset := next((name for name in _OFFSET if name in known), None)):
            return {offset: str((_number(sent, [offset]) or 0) + count)}
    return {}


def _number(url: URL, names: Iterable[str]) -> int | None:
    return _first_number(url.query.get(name, "") for name in names)


def _total(reply: HttpReply) -> int | None:
    ranged = reply.headers.get("Content-Range", "")  # such as "items 0-24/319"
    totals = [reply.headers.get(name, "") for name in _TOTAL_HEADERS]
    return _first_number([*totals, "" if ranged.startswith("bytes") else ranged.rpartition("/")[2]])


def _first_number(texts: Iterable[str]) -> int | None:
    return next((int(text) for text in texts if re.fullmatch(r"[0-9]{1,18}", text)), None)


def _count(body: Any) -> int | None:
    """How many items the page has: the reply is a list, or has them in its longest one."""
    values = body.values() if isinstance(body, dict) else [body]
    return max((len(value) for value in values if isinstance(value, list)), default=None)
