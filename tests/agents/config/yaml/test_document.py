import copy
import json
import pickle
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, field_validator

from agents.config.yaml.document import Document, read_document
from agents.config_types.errors import ConfigError, did_you_mean
from agents.config_types.values import Duration, Expanded, Part, Text, format_duration

ENV = {"URL": "http://shop.test/{x}", "TOKEN": "s3cret-t0ken", "NESTED": "${TOKEN}", "EMPTY": "", "TWO": "2"}


class Http(BaseModel, extra="forbid"):
    url: Text
    method: Literal["GET", "POST"] = "GET"

    @field_validator("url")
    @classmethod
    def _has_a_scheme(cls, url):
        if not url.startswith("http"):
            raise ValueError(f'"{url}" is not an address.')
        return url


class Rule(BaseModel, extra="forbid"):
    quorum: int = Field(default=1, ge=1)
    expires: Duration = timedelta(days=1)
    otherwise: str = Field(default="", alias="else")


class Tool(BaseModel, extra="forbid"):
    http: Http
    rules: list[Rule] | None = None
    command: list[Text] = []
    tags: str | list[str] = ""
    args: dict[str, Any] = {}


class File(BaseModel, extra="forbid"):
    tools: dict[str, Tool] = {}


def load(text):
    return Document(Path("signoff.yaml"), text, ENV)


def tool(line):
    return f"tools:\n  refund:\n    http: {{url: 'http://shop.test'}}\n    {line}\n"


def mistake(text):
    with pytest.raises(ConfigError) as caught:
        load(text).parse(File)
    return str(caught.value)


def test_a_misspelt_key_is_reported_rather_than_the_missing_one():
    message = mistake("tools:\n  refund:\n    htp:\n      url: http://shop.test\n")
    assert message == 'signoff.yaml:3: tools.refund.htp: unknown key. Did you mean "http"?'


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rules: [{quorom: 2}]", 'rules[0].quorom: unknown key. Did you mean "quorum"?'),
        ("rules: [{zzz: 2}]", "rules[0].zzz: unknown key. The keys here are: quorum, expires, else."),
        ("rules: [{quorum: 0}]", "rules[0].quorum: must be at least 1."),
        ("rules: [{quorum: two}]", "rules[0].quorum: expected a whole number."),
        ("rules: [{else: 5}]", "rules[0].else: expected text. Put it in quotes."),
        ("rules: allow", "rules: expected a list, like [a, b]."),
        ("rules: [allow]", 'rules[0]: expected "key: value" pairs.'),
        ("command:", "command: has no value. Remove it, or give it a list, like [a, b]."),
        ("command: [sleep, 5]", "command[1]: expected text, but YAML reads this as a number. Put it in quotes."),
        ("command: [a, {b}]", 'command[1]: expected text. Put it in quotes if it starts with "{" or contains ": ".'),
        ("tags: {a: b}", "tags: expected text or a list, like [a, b]."),
        ("tags: [a, 1]", "tags[1]: expected text. Put it in quotes."),
    ],
)
def test_a_wrong_value_is_explained_at_its_key(line, message):
    assert mistake(tool(line)) == f"signoff.yaml:4: tools.refund.{message}"


def test_a_missing_key_is_reported_at_its_parent():
    message = mistake("tools:\n  refund:\n    command: []\n")
    assert message == 'signoff.yaml:2: tools.refund: the key "http" is missing. Add it.'


def test_the_choices_are_listed():
    assert mistake("tools: {a: {http: {url: http, method: GOT}}}").endswith('method: must be "GET" or "POST".')


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ("a: 1\nb: 2\na: 3\n", 3, 'duplicate key "a", first used on line 1'),
        ("a:\n  7: x\n  '7': y\n", 3, "duplicate key"),
        ("a:\n\tb: 1\n", 2, "tab"),
        ("a:\n  b: 1\n\tc: 2\n", 3, "tab"),
        ("```yaml\na: 1\n```\n", 1, "Markdown"),
        ("- a\n", 1, "holds a list"),
        ("hello\n", 1, "holds a single value"),
        ("a: 1\n---\nb: 2\n", 3, "second YAML document"),
        ("a: 1\nb: !include other.yaml\n", 2, "tags are not supported"),
        ("a: !!python/object:object {}\n", 1, "tags are not supported"),
        ("a: 1\nb: [U1, @finance]\n", 2, 'starts with "@" must be in quotes'),
        ("a:\n  - @finance\n", 2, 'starts with "@" must be in quotes'),
        ("a: 1\npost_in: #ops\nb: 2\n", 2, "in quotes"),
        ("a:\n  - #ops\n", 2, "in quotes"),
        ("a: [#ops, #dev]\nb: 2\n", 1, "as a comment"),
        ("prompt: Post it in #ops when done\n", 1, "as a comment"),
        ("a: 1\nb: {url: ${URL}}\n", 2, "must be in quotes"),
        ("a: Note: be brief\n", 1, "in quotes"),
        ("a: 1\nb: 'open\nc: 2\n", 2, "never closed"),
        ("a: [1, 2\nb: 3\n", 1, "not closed"),
        ("a: 1\nb\nc: 2\n", 2, 'expected "key: value"'),
        ("a:\n    b: 1\n  c: 2\n", 3, "indentation"),
        ('a: "C:\\data"\n', 1, "backslash"),
        ('a: 1\nb: "\\UFFFFFFFF"\n', 2, "stands for no character"),
        ('a: 1\nb: "\\U00110000"\n', 2, "stands for no character"),
        ('a: 1\nb: "\\ud83d"\n', 2, "stands for no character"),
        ("a: *missing\n", 1, "no anchor"),
        ("a: &loop [*loop]\n", 1, "no anchor"),
        ("a: {<<: 5}\n", 1, "alias of a mapping"),
        ("a: {{name}}\n", 1, "in quotes"),
        ("a:\n\xa0\xa0b: 1\n", 2, "no-break space"),
        ("a: \u201cword\u201d\n", 1, "curly quotes"),
        ("a: 1\nb: \x1b\n", 2, "U+001B"),
        ("%YAML 1.9\n---\na: 1\n", 1, "version"),
        ("a: " + "[" * 200 + "]" * 200, 1, "nested"),
        ("a: 1\nb: x ${MISSING}\n", 2, "b: the variable MISSING is not set"),
        ("a: |\n  ${TOKEN}\n  and\n  ${TOKN}\n", 4, 'Did you mean "TOKEN"?'),
        ("a: ${EMPTY}\n", 1, "EMPTY is empty"),
        ("a: ${URL:-x}\n", 1, "no spaces or default"),
        ("a:\n  ${TOKEN}: 1\n", 2, "only in values"),
    ],
)
def test_a_slip_in_the_yaml_gets_its_line_and_advice(text, line, advice):
    message = mistake(text)
    assert message.startswith(f"signoff.yaml:{line}: ")
    assert advice in message


def test_aliases_cannot_explode():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    assert "too much data" in mistake("\n".join(["l0: &l0 x", *levels]))


def test_aliases_cannot_nest_without_end():
    assert "nested" in mistake("\n".join(["l0: &l0 x", *(f"l{n}: &l{n} [*l{n - 1}]" for n in range(1, 500))]))


@given(st.lists(st.sampled_from([*"a1:-#&*!|>'\"%@[]{},?\\\t\n ", ": ", "\n  ", "<<", "${", "---", "tools", "\\U9"])))
def test_any_text_is_read_or_refused_with_a_config_error(pieces):
    try:
        outcome = load("".join(pieces)).parse(File)
    except ConfigError as error:
        outcome = str(error)
    assert isinstance(outcome, File) or outcome.startswith("signoff.yaml:")


def test_anchors_and_merge_keys_work():
    data = load("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\nd: *a\n").data
    assert data["c"] == {"x": 3, "y": 1, "z": 2}
    assert data["d"] == data["a"]


def test_scalars_are_read_as_yaml_1_2_and_keys_are_text():
    data = load("404: [2025-01-31, no, 12:30, true, ~, -7, 1.5, 1e3, 0x1f, '5', !!str 5]\n---\n").data
    assert data == {"404": ["2025-01-31", "no", "12:30", True, None, -7, 1.5, 1000.0, 31, "5", "5"]}


def test_json_is_read_too():
    assert load(json.dumps({"a": ["\N{ROCKET}", 1]})).data == {"a": ["\N{ROCKET}", 1]}


def test_ordinary_comments_are_left_alone():
    data = load("a: # none\nb: GET #verb\nc: two words  #note\nd: #note\n  e: '#ops'\n").data
    assert data == {"a": None, "b": "GET", "c": "two words", "d": {"e": "#ops"}}


def test_an_expanded_string_remembers_what_came_from_the_environment():
    document = load('tools: {a: {http: {url: "${URL}/orders/{id}"}, rules: [{quorum: "${TWO}"}]}}')
    parsed = document.parse(File).tools["a"]
    for url in (parsed.http.url, copy.deepcopy(parsed).http.url, pickle.loads(pickle.dumps(parsed.http.url))):
        assert url == "http://shop.test/{x}/orders/{id}"
        assert url.parts == (Part("http://shop.test/{x}", "URL"), Part("/orders/{id}"))
    assert parsed.rules[0].quorum == 2
    assert "shop.test" not in repr(parsed)
    assert document.variables == {"URL": ENV["URL"], "TWO": "2"}
    assert document.raw(["tools", "a", "http", "url"]) == "${URL}/orders/{id}"
    assert document.raw(["tools", "a", "http", "method"]) is None


def test_variables_are_expanded_once_and_can_be_escaped():
    data = load("a: ${NESTED}\nb: $${TOKEN} costs $5\n").data
    assert data == {"a": "${TOKEN}", "b": "${TOKEN} costs $5"}
    assert not isinstance(data["b"], Expanded)


def test_an_error_never_shows_a_value_from_the_environment():
    assert mistake("tools: {a: {http: {url: 'x${TOKEN}'}}}").endswith('url: "x${TOKEN}" is not an address.')
    assert str(load("a: ['${TOKEN}']").error(["a"], "bad s3cret-t0ken")) == "signoff.yaml:1: a: bad ${TOKEN}"


def test_a_cross_check_is_placed_on_the_nearest_line():
    document = load("a:\n  b:\n    - x\n    - y\n")
    assert str(document.error(["a", "b", 1], "no such tool.")) == "signoff.yaml:4: a.b[1]: no such tool."
    assert str(document.error(["a", "b", 5], "needed.")) == "signoff.yaml:2: a.b[5]: needed."
    assert did_you_mean("refnd", ["lookup", "refund"]) == ' Did you mean "refund"?'
    assert did_you_mean("zzz", ["refund"]) == ""


@pytest.mark.parametrize(("written", "seconds"), [("30s", 30), ("90m", 5400), ("4h", 14400), ("2d", 172800)])
def test_durations_are_read_and_written(written, seconds):
    assert Rule(expires=written).expires == timedelta(seconds=seconds)
    assert format_duration(timedelta(seconds=seconds)) == written


@pytest.mark.parametrize("written", ["30", "0s", "-5m", "1.5h", "soon", "true"])
def test_a_wrong_duration_shows_the_form(written):
    assert "30s, 15m, 4h or 2d" in mistake(tool(f"rules: [{{expires: {written}}}]"))


def test_an_endless_duration_is_refused():
    assert "at most 3650d" in mistake(tool("rules: [{expires: 99999999999999d}]"))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "signoff.yaml"
    path.write_text("prompt: |\n  Grüß\n  dich\n", encoding=encoding, newline=newline)
    assert read_document(path, {}).data == {"prompt": "Grüß\ndich\n"}


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        pytest.param(None, "no such file", id="missing"),
        pytest.param(b"", "empty", id="empty"),
        pytest.param(b"# to do\n", "empty", id="comments"),
        pytest.param(b"a: 1\nb: caf\xe9\n", ":2: this is not UTF-8", id="latin-1"),
        pytest.param(b"a: 1\n" + "b: 2\n".encode("utf-16-le"), ":2: .* mixes encodings", id="mixed"),
        pytest.param(b"a: " + b"x" * 2**20, "1 MB", id="large"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(tmp_path, content, advice):
    path = tmp_path / "signoff.yaml"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ConfigError, match=f"signoff.yaml.*{advice}"):
        read_document(path, {})
