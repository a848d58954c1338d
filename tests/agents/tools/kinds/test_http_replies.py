"""What a reply says of its call's outcome, and what the model gets of it."""

import io
import json
import random
import zipfile

import pytest
from PIL import Image

from agents.tools.base import DeclarationError
from tests.rig.fuzzing import ODD_TEXT
from tests.rig.tools import declared, opened


@pytest.fixture
def answered(service):
    async def answered(section="", *, read_only=False, **reply):
        service.reply("POST", "/x", **reply)
        entry = f"read_only: {json.dumps(read_only)}\nhttp: {{method: POST, url: '${{URL}}/x', {section}}}"
        async with opened(entry, URL=service.url) as tool:
            return await tool()

    return answered


@pytest.mark.parametrize(
    ("section", "body", "status"),
    [
        ("pick: [id]", {"ok": False, "card": "4242"}, "unknown"),
        ("pick: [id]", {"problem": "4242"}, "unknown"),
        ("pick: [id]", [{"problem": "4242"}], "unknown"),
        ("pick: [data.id]", {"data": {"problem": "4242"}}, "unknown"),
        ("pick: [id]", {"id": 1, "success": False, "card": "4242"}, "unknown"),
        ("", {"ok": False}, "unknown"),
        ("", {"data": None, "errors": [{"message": "No funds"}]}, "unknown"),
        ("", {"status": "error"}, "unknown"),
        ("", {"status": "FAILED"}, "unknown"),
        ("", {"Success": False}, "unknown"),
        ("", {"ok": "false"}, "unknown"),
        ("", {"ok": True, "error": None, "errors": [], "status": "paid"}, "ok"),
        ("pick: [id]", [], "ok"),
        ("success: response.body.ok == true", {"ok": True, "errors": ["a warning"]}, "ok"),
        ("success: response.body.ok == true, pick: [id]", {"ok": True, "card": "4242"}, "ok"),
        ("success: response.body.ok == true, pick: [id]", {"ok": False, "card": "4242"}, "failed"),
        ("success: response.body.ok == true", {"state": "new"}, "unknown"),
        ("success: response.body.card, pick: [id]", {"card": "4242"}, "unknown"),
        ("success: 'response.body.all(line, line.paid)'", [{"paid": True}], "ok"),
    ],
)
async def test_a_200_to_a_write_is_done_only_if_its_body_agrees(answered, section, body, status):
    outcome = await answered(section, json=body)
    assert (outcome.status, "4242" in outcome.text) == (status, False)


async def test_a_read_may_report_a_failure_but_must_have_what_is_picked(answered):
    assert (await answered(read_only=True, json={"ok": False})).status == "ok"
    outcome = await answered("pick: [id]", read_only=True, json={"number": 7})
    assert outcome.status == "failed"
    assert outcome.text == "HTTP 200 OK. The reply has none of the expected fields (id). Its fields are: number."


async def test_an_argument_that_comes_back_is_no_refusal(service):
    service.reply("POST", "/x", json={"status": "failed"})
    async with opened("args: {status: {}}\nhttp: {method: POST, url: '${URL}/x'}", URL=service.url) as tool:
        assert (await tool(status="failed")).status == "ok"


@pytest.mark.parametrize(
    ("condition", "code", "status"),
    [
        ("response.status in [200, 409]", 409, "ok"),
        ("response.status in [200, 409]", 404, "failed"),
        ("response.status == 200", 202, "failed"),
        ("response.status != 404", 500, "unknown"),
        ("!has(response.body.error)", 403, "failed"),
    ],
)
async def test_success_and_the_status(answered, condition, code, status):
    assert (await answered(f"success: '{condition}'", status=code, json={"id": 1})).status == status


@pytest.mark.parametrize(
    "condition", ["response.ok", "body.ok", "ok", "response.body.id == args.id", "response.status = 200"]
)
def test_a_success_that_could_never_work_stops_the_start(condition):
    with pytest.raises(DeclarationError) as error:
        declared(f"http: {{url: 'http://127.0.0.1', success: '{condition}'}}")
    assert error.value.path == ("http", "success")


async def test_picked_numbers_keep_every_digit_and_a_path_that_matches_nothing_is_said(answered):
    row = '{"id": 123456789012345678901, "total": 12345678901234567.890, "code": "1.50"}'
    outcome = await answered("pick: [id, total, code, totl]", text=f"[{row}]")
    assert (outcome.status, outcome.text) == ("ok", f"[{row}]\n[pick_matched_nothing: totl]")


@pytest.mark.parametrize(
    ("kind", "body", "text"),
    [
        ("text/csv; charset=windows-1250", "Łódź".encode("cp1250"), "Łódź"),
        ("application/json; charset=utf-8", '\ufeff"é"'.encode(), '"é"'),
        ("text/csv", "name\nZoë".encode("utf-16"), "name\nZoë"),
        ("text/plain; charset=none", "é".encode(), "é"),
        ("text/plain; charset=punycode", b"a-9a", "a-9a"),
        ("application/octet-stream", b"plain", "plain"),
        ("text/csv", "café crème".encode("cp1252"), "café crème\n[This is not Unicode. It was read as Windows-1252"),
    ],
)
async def test_text_arrives_in_any_encoding(answered, kind, body, text):
    assert (await answered(body=body, headers={"Content-Type": kind})).text.partition(" (")[0] == text


def binary(kind):
    data = io.BytesIO()
    if kind == "image/png":
        Image.new("RGB", (4, 4)).save(data, "PNG")
    elif kind == "application/zip":
        with zipfile.ZipFile(data, "w") as archive:
            archive.writestr("label.txt", "Label")
    else:
        data.write(bytes(range(256)))
    return data.getvalue()


@pytest.mark.parametrize("charset", ["", "; charset=utf-8"])
@pytest.mark.parametrize("kind", ["image/png", "application/zip", "application/octet-stream", "application/x-protobuf"])
async def test_a_binary_reply_is_named_and_never_shown(answered, kind, charset):
    outcome = await answered(read_only=True, body=binary(kind), headers={"Content-Type": kind + charset})
    assert (outcome.status, outcome.text) == ("ok", f"[{kind}, {len(binary(kind))} bytes, not shown]")


@pytest.mark.parametrize(
    ("kind", "body"),
    [("application/octet-stream", b"\x08\x01\x10\x02\x00\x00\x18\x07"), ("application/cbor", b"\xa1bid7")],
)
async def test_a_short_binary_reply_does_not_pass_for_text(answered, kind, body):
    outcome = await answered(read_only=True, body=body, headers={"Content-Type": kind})
    assert outcome.text == f"[{kind}, {len(body)} bytes, not shown]"


async def test_a_read_gives_the_text_of_a_pdf(answered):
    content = b"BT /F 9 Tf (Parcel 31) Tj ET"
    pdf = b"""%%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 99 99] /Contents 4 0 R
/Resources <</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Courier>> >> >> >> endobj
4 0 obj <</Length %d>> stream
%s
endstream endobj
trailer <</Root 1 0 R>>
startxref
0
%%%%EOF""" % (len(content), content)
    reply = {"body": pdf, "headers": {"Content-Type": "application/pdf"}}
    read = await answered(read_only=True, **reply)
    assert ("Parcel 31" in read.text, "endobj" in read.text) == (True, False)
    assert (await answered(**reply)).text == f"[application/pdf, {len(pdf)} bytes, not shown]"


async def test_no_link_header_spoils_a_change_that_was_made(service):
    chance, printable = random.Random(0), [each for each in ODD_TEXT if each.isprintable()]
    parts = [*printable, *["<", ">", "; rel=next", "; url=", "http://", "?page=", "%ff", ":99999"] * 3]
    links = ["<http://]page=[xn--@>", *(f"<{''.join(chance.choices(parts, k=6))}>; rel=next" for _ in range(100))]
    async with opened("http: {method: POST, url: '${URL}/x'}", URL=service.url) as tool:
        for link in links:
            service.reply("POST", "/x", json=[1], headers={"Link": link})
            outcome = await tool()
            assert (outcome.status, "[1]" in outcome.text) == ("ok", True), link
