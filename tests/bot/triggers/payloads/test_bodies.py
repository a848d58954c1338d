import json
from contextlib import suppress
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.json_values import as_json
from bot.triggers.payloads.bodies import BadPayload, leaves, read
from tests.rig.fuzzing import odd_text
from tests.rig.slack.drawing import seeded

TEXT = '{"title": "Zażółć & co = 100%", "host": "web+1"}'
JSON, FORM = "application/json", "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=b"
PART = '--b\r\nContent-Disposition: form-data; name="data"{}\r\n\r\n' + "{}\r\n--b--\r\n"


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (TEXT.encode(), ""),
        (TEXT.encode(), FORM),
        (TEXT.encode(), f"{JSON}; x*"),
        (TEXT.encode(), f"{JSON}\x85x"),
        pytest.param(TEXT.encode(), JSON + "(" * 8000, id="nested comments"),
        (TEXT.encode("utf-8-sig"), JSON),
        (TEXT.encode("utf-8-sig"), "text/plain; charset=UTF-8"),
        (TEXT.encode("utf-16"), JSON),
        (TEXT.encode("utf-16"), FORM),
        (TEXT.encode("cp1250"), f'{JSON}; charset="windows-1250"'),
        (urlencode(json.loads(TEXT)).encode(), FORM),
        (urlencode(json.loads(TEXT), encoding="cp1250").encode(), f"{FORM}; charset=windows-1250"),
        (urlencode({"payload": TEXT}).encode(), FORM),
        (PART.format("", TEXT).encode(), "multipart/form-data; boundary=b"),
    ],
)
def test_each_way_of_sending_gives_the_same_text(body, content_type):
    assert as_json(read(body, content_type)) == TEXT


def test_numbers_keep_their_digits():
    text = f'{{"a": [1.10, 1e400, 0.12345678901234567890123, -0, {"9" * 5000}], "b": "7", "c": [true, null]}}'
    assert as_json(read(text.encode(), JSON)) == text


def test_no_value_is_lost_to_a_line_break_or_a_repeated_name():
    assert read(b'{"text": "a\nb", "tag": "x", "tag": "y"}', JSON) == {"text": "a\nb", "tag": ["x", "y"]}
    assert read(b"tag=x&tag=y&note=", FORM) == {"tag": ["x", "y"], "note": ""}


@pytest.mark.parametrize(
    ("body", "content_type", "cause"),
    [
        (TEXT.encode("cp1250"), JSON, "not UTF-8.*charset="),
        (b"title=%BF", FORM, "not utf-8"),
        (b"{}", f"{JSON}; charset=klingon", "unknown charset"),
        (b"Disk full", FORM, "not JSON"),
        (b'[{"a": "b=c"}]', FORM, "JSON object"),
        (b'{"a":' * 200 + b"1" + b"}" * 200, JSON, "nested"),
        (b"nothing", "multipart/form-data", "no fields"),
        (PART.format('; filename="a.png"', "x").encode(), "multipart/form-data; boundary=b", "is a file"),
        (PART.format("\r\nContent-Type: multipart/mixed; boundary=c", "").encode(), MULTIPART, "is a file"),
        (PART.format("; a*=1; a*0=2", "x").encode(), MULTIPART, "parameters of Content-Disposition"),
        pytest.param(PART.format(';"' + ";" * 900_000, "x").encode(), MULTIPART, "of headers", id="long header"),
        pytest.param(b"--b\r\n\r\n" * 140_000, MULTIPART, "1,000 parts", id="many parts"),
        (b"a-9a", "text/plain; charset=punycode", "unknown charset"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(body, content_type, cause):
    with pytest.raises(BadPayload, match=cause):
        read(body, content_type)


def test_a_multipart_form_keeps_each_field_to_the_byte():
    body = (
        'ignored\r\n--b\r\nContent-Disposition: form-data; name="ż"\r\n\r\n\r\n--bé\r\n\r\n'
        "--b \r\nContent-Disposition: form-data; name=empty\r\n\r\n\r\n"
        "--b\nContent-Disposition: form-data; name=coded\nContent-Type: text/plain; charset=latin-1\n"
        "Content-Transfer-Encoding: base64\n\n6Q==\n--b--\nignored"
    )
    assert read(body.encode(), MULTIPART) == {"ż": "\r\n--bé\r\n", "empty": "", "coded": "é"}


def test_a_long_key_is_not_repeated_for_each_value_below_it():
    assert list(leaves({"k" * 500_000: {"env": "prod", "url": ["a"]}})) == [("….env", "prod"), ("….url", "a")]


parameters = odd_text("; charset=", "; name", "; filename", "*=", "*0=", "utf-8''", "utf-16", "hex", "=?utf-8?q?a?=")


@seeded
@given(st.sampled_from([JSON, FORM, MULTIPART]), parameters, parameters, odd_text('{"a":', "1}", "a=", "%ff"))
def test_any_body_is_an_object_or_refused(kind, of_body, of_part, text):
    body = (PART.format(of_part, text) if kind == MULTIPART else text).encode(errors="surrogatepass")
    for content_type in (kind, kind + of_body):
        with suppress(BadPayload):
            assert as_json(read(body, content_type)).startswith("{")
