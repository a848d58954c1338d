"""Remembers two pure steps of loading signoff.yaml, since most scenarios start a bot on the same few files."""

from agents.config.yaml.tree import parse_tree
from approvals.arguments.validation import schema_error

_trees = {}
_schema_errors = {}


def _parse_tree(path, text):
    if text not in _trees:
        _trees[text] = parse_tree(path, text)  # the path is only for its errors, which are not kept
    return _trees[text]


def _schema_error(schema):
    if (key := repr(schema)) not in _schema_errors:
        _schema_errors[key] = schema_error(schema)
    return _schema_errors[key]


def remember_parsed_files(monkeypatch):
    monkeypatch.setattr("agents.config.yaml.document.parse_tree", _parse_tree)
    monkeypatch.setattr("agents.tools.schemas.parameters.schema_error", _schema_error)
