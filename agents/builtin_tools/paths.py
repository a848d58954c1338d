"""Paths and patterns as a model writes them. Each function raises ToolFailed for one that it can't use."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

import bracex

from agents.tools.base import ToolFailed

MAX_LENGTH = 200
MAX_ALTERNATIVES = 20


def absolute(written: str) -> str:
    """The path made absolute. A relative path starts at the root."""
    if len(written) > MAX_LENGTH or re.search(r"[\x00-\x1f\x7f]", written):
        raise ToolFailed(f"A path has at most {MAX_LENGTH} characters, and no control characters.")
    path = PurePosixPath("/", written.replace("\\", "/").lstrip("/"))
    if ".." in path.parts:
        raise ToolFailed("A path can't contain `..`. Write it out from the root, as in /notes/plan.md.")
    return str(path)


def below(folder: str, path: str) -> str | None:
    """The rest of a path that is in this folder, at any depth. A file stands for a folder with only itself in it."""
    if path == folder:
        return path.rpartition("/")[2]
    prefix = folder.rstrip("/") + "/"
    return path.removeprefix(prefix) if path.startswith(prefix) else None


def matching(pattern: str, folder: str, paths: Iterable[str]) -> list[str]:
    """The paths that match a glob pattern. A pattern with no slash is matched against file names, at any depth.

    A regular expression would backtrack: `*a*a*a*a*a*a*a*b` against one long name would stall the process.
    """
    try:
        alternatives = bracex.expand(absolute(pattern if "/" in pattern else f"**/{pattern}"), limit=MAX_ALTERNATIVES)
    except bracex.ExpansionLimitException:
        raise ToolFailed(f"A pattern has at most {MAX_ALTERNATIVES} alternatives.") from None
    patterns = [each.split("/")[1:] for each in alternatives]
    start = "/" if pattern.startswith(folder.rstrip("/") + "/") else folder
    return [
        path
        for path in paths
        if (rest := below(start, path)) and any(_fits(each, rest.split("/")) for each in patterns)
    ]


def _fits(pattern: Sequence[str], names: Sequence[str]) -> bool:
    reached = {0}  # how many of the names the parts so far can account for
    for part in pattern:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {count + 1 for count in reached if count < len(names) and fnmatchcase(names[count], part)}
        if not reached:
            return False
    return len(names) in reached
