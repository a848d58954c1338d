import asyncio
import gzip
import io
import random
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject, TextStringObject

from agents.files.documents import Unreadable, read_document
from agents.files.documents.decoding import decode, tidy
from agents.files.documents.extraction import ExtractionLimits

WESTERN = "name,city\nZoë,“Köln” 5 €\n"
OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
TEXTS = [WESTERN, "all is well\n", "Ошибка базы данных\n", "数据库连接错误\n请重试一下 🙂\n"]


async def text_of(content, name="file", media_type=""):
    attachment = await read_document(name, content, media_type)
    assert (attachment.name, attachment.media_type, attachment.is_image) == (name, "text/plain", False)
    return attachment.content.decode()


def pdf_of(*pages, password=None, repeat=1):
    writer = PdfWriter()
    for text in pages:
        page, drawing = writer.add_blank_page(200, 200), DecodedStreamObject()
        font = names(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
        page[NameObject("/Resources")] = names(Font=names(F1=font))
        drawing.set_data(f"BT /F1 12 Tf ({text}) Tj ET\n".encode() * repeat)
        page.replace_contents(drawing.flate_encode())
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-256")
    writer.write(file := io.BytesIO())
    return file.getvalue()


def names(**entries):
    return DictionaryObject({NameObject(f"/{name}"): value for name, value in entries.items()})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
async def test_text_reads_the_same_however_it_was_saved(encoding, mark):
    for text in TEXTS:
        for line_end in ("\n", "\r\n", "\r"):
            saved = (mark + text.replace("\n", line_end)).encode(encoding)
            assert await text_of(saved) == text


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b"", ""),
        ("Jose\u0301 from a Mac".encode(), "José from a Mac"),
        (WESTERN.encode("cp1252"), WESTERN),
        ("„Gruß“ für Jörg, Änne und Søren".encode("cp1252"), "„Gruß“ für Jörg, Änne und Søren"),
        ("Zoë\nJosé".encode()[:-1], "Zoë\nJos\ufffd"),
        pytest.param("数据\n".encode() * 300 + b"\x81 ok", "数据\n" * 300 + "\ufffd ok", id="one stray byte"),
        pytest.param("Zoë, 5 €\n".encode() * 99 + b"\xc3\n", "Zoë, 5 €\n" * 99 + "\ufffd\n", id="a cut character"),
        pytest.param(b"ok\n" * 100_000 + b"J\xfcrgen Gro\xdf", "ok\n" * 100_000 + "Jürgen Groß", id="late, 1252"),
        (b"\x1b[31mERR\x1b[0m no mail for J\xfcrgen\n", "ERR no mail for Jürgen\n"),
        ("ありがとうございました\nよろしく\n".encode("utf-16"), "ありがとうございました\nよろしく\n"),
        pytest.param(b"ok\n" * 100_000 + "Zoë\n".encode(), "ok\n" * 100_000 + "Zoë\n", id="a late accent"),
        ("\x1b[31m✗ failed\x1b[0m\n".encode(), "✗ failed\n"),
        (b"start\x00\nstop\x00\x00\n", "start\nstop\n"),
        pytest.param(b"\x00" * 100_000 + b"after rotation\n", "after rotation\n", id="rotated"),
        pytest.param(b"before\n" + b"\x00" * 4096 + b"after\n", "before\nafter\n", id="crashed"),
        (b"\x1b]0;title\x07\x1b[1;32mok\x1b(B\x1b[m\x1b[2K\tdone", "ok\tdone"),
        pytest.param(b"\x1b[1mok\x1b[m\r\n" * 50_000, "ok\n" * 50_000, id="long"),
        (b"1\x01Ann\n2\x01Bob\n", "1\tAnn\n2\tBob\n"),
        (b"\xef\xbb\xbfa\n\xef\xbb\xbfb\n", "a\nb\n"),
        (b"got header %PDF-1.7\n", "got header %PDF-1.7\n"),
        (b"GIF89a is a format\n", "GIF89a is a format\n"),
    ],
)
async def test_untidy_text_is_read(content, text):
    assert await text_of(content) == text


@pytest.mark.parametrize(
    ("cell", "encoding", "named"),
    [
        ("Łukasz Wałęsa", "cp1250", "Windows-1250"),
        ("Jiří Dvořák", "cp1250", "Windows-1250"),
        ("a refund of £3.50", "cp1252", "Windows-1252"),
        ("José Peña de la compañía", "cp1252", "Windows-1252"),
        ("Jürgen Müller aus Köln", "mac_roman", "Mac Roman"),
        ("Ayşe Y\u0131lmaz", "cp1254", "Windows-1254"),
        ("Ошибка базы данных", "cp1251", "Windows-1251"),
        ("张伟 北京市朝阳区", "gbk", "GB18030"),
        ("張偉 臺北", "big5", "Big5"),
        ("データベースに接続できません", "shift_jis", "Shift JIS"),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 2_000])
def test_an_old_encoding_is_read_and_named(cell, encoding, named, plain_rows):
    text = "id,value\n" + "1,Ann Smith\n" * plain_rows + f"2,{cell}\n"
    decoded = decode(text.encode(encoding))
    assert (decoded.text, decoded.assumed.partition(" (")[0]) == (text, named)


@pytest.mark.parametrize("content", [b"item,price\nTea,\xa33.50\n", "Zoë in Köln\n".encode() + b"\xc3\n"])
async def test_a_guess_on_too_little_evidence_is_named_like_any_other(content):
    assert "It is not Unicode, so I assumed" in (await read_document("a.csv", content, "")).notes[0]


async def test_the_sender_is_shown_what_the_guess_made_of_the_text():
    [note] = (await read_document("a.csv", "id,name\n7,Małgorzata Wałęsa,paid\n".encode("cp1250"), "")).notes
    assert "I assumed Windows-1250 (Central European), in which it says `Małgorzata Wałęsa`." in note
    assert (await read_document("a.csv", "Wałęsa\n".encode("utf-16"), "")).notes == ()
    assert "In 1 of its 8 characters" in (await read_document("a.csv", "Zoë\nJosé".encode()[:-1], "")).notes[0]


async def test_an_empty_file_is_said_to_be_empty():
    assert (await read_document("export.csv", b"\xef\xbb\xbf\r\n", "")).notes == ("It is empty.",)


async def test_text_with_another_label_is_text():
    assert await text_of(b"<svg/>", "logo.png", "image/png") == "<svg/>"
    assert await text_of(b"a,b", "export.xls", "application/vnd.ms-excel") == "a,b"


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("q3.ODS", b"PK\x03\x04\x14\x00", "as CSV"),
        ("plan.pptx", b"PK\x03\x04\x14\x00", "as PDF"),
        ("q3.xlsx", b"PK\x03\x04\x14\x00", "damaged"),
        ("q3.xlsx", OLE + "EncryptedPackage\0".encode("utf-16-le"), "password"),
        ("q3.xlsx", OLE + "Workbook\0".encode("utf-16-le"), "old .xls format"),
        ("plan", OLE + "WordDocument\0".encode("utf-16-le"), "old .doc format"),
        ("logs.zip", b"PK\x03\x04\x14\x00", "Unpack"),
        ("app.log", gzip.compress(b"ok", mtime=0), "Unpack"),
        ("logs.tar", tarfile.TarInfo("app.log").tobuf(), "Unpack"),
        ("photo.jpg", b"\x00\x00\x00\x18ftypheic", "PNG or JPEG"),
        ("call.mp4", b"\x00\x00\x00\x18ftypmp42", "transcript"),
        ("noise.txt", random.Random(1).randbytes(5000), "not a kind of file"),
        ("message.pb", b"\x08\x01\x10\x02\x00\x00\x18\x07", "not a kind of file"),
        ("zeros", bytes(5000), "not a kind of file"),
        ("program", b"\x7fELF\x02\x01\x01" + bytes(9) + b"\x03\x00>\x00\x01\x00\x00\x00", "not a kind of file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_other_files_are_refused_with_advice(name, content, advice):
    with pytest.raises(Unreadable, match=advice):
        await read_document(name, content, "text/plain")


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.sampled_from([b"", b"\xff\xfe", b"\xef\xbb\xbf", b"\x00\x00\xfe\xff"]), st.binary())
def test_any_bytes_give_clean_text_or_a_reason(mark, content):
    try:
        attachment = asyncio.run(read_document("file", mark + content, ""))
    except Unreadable:
        return
    assert attachment.is_image or not set(attachment.content.decode()) & set("\x00\r\x1b\ufeff")


async def test_a_pdf_is_read_page_by_page():
    assert await text_of(pdf_of("Invoice 7", "", "Total 120")) == (
        "[Page 1 of 3]\nInvoice 7\n\n"
        "[Page 2 of 3]\n[No text on this page. It may be a picture.]\n\n"
        "[Page 3 of 3]\nTotal 120\n"
    )


async def test_pages_without_text_are_named_to_the_sender():
    [note] = (await read_document("a.pdf", pdf_of("Invoice 7", "", "Total", ""), "")).notes
    assert note.startswith("I found no text on 2 of its 4 pages (2, 4)")


async def test_what_was_typed_into_a_pdf_form_is_read():
    writer = PdfWriter(clone_from=io.BytesIO(pdf_of("Claim")))
    field = names(Subtype=NameObject("/Widget"), T=TextStringObject("Amount"), V=TextStringObject("120.50"))
    writer.add_annotation(0, field)
    writer.write(file := io.BytesIO())
    assert await text_of(file.getvalue()) == "[Page 1 of 1]\nClaim\n[Form field Amount: 120.50]\n"


async def test_a_pdf_that_opens_without_a_password_is_read():
    assert "Invoice 7" in await text_of(pdf_of("Invoice 7", password=""))


async def test_a_pdf_with_junk_before_its_header_is_read():
    assert "Invoice 7" in await text_of(b"\r\n" + pdf_of("Invoice 7"), "invoice.pdf")


@pytest.mark.parametrize(
    ("content", "reason"),
    [(pdf_of("x", password="secret"), "password"), (pdf_of("x")[:200], "damaged"), (pdf_of("", ""), "scan")],
    ids=["encrypted", "cut off", "scanned"],
)
async def test_a_pdf_that_gives_no_text_says_why(content, reason):
    with pytest.raises(Unreadable, match=reason):
        await text_of(content)


async def test_a_very_long_pdf_says_where_it_was_cut():
    read = await read_document("a.pdf", pdf_of("first", "second", "third"), "", ExtractionLimits(max_chars=7))
    assert read.notes == ("I stopped on page 2 of 3, after 7 characters.",)
    assert read.content.decode().endswith("[Page 2 of 3]\nse\n\n[The rest is left out: the document is too long.]\n")


@pytest.mark.parametrize(
    "limits", [{"seconds": 1}, {"memory_bytes": 100 * 2**20, "seconds": 600}], ids=["time", "memory"]
)
async def test_a_small_pdf_that_takes_without_end_is_given_up(limits):
    with pytest.raises(Unreadable, match="too much time or memory"):
        await read_document("a.pdf", pdf_of("x", repeat=1_500_000), "", ExtractionLimits(**limits))


def test_endless_accents_on_one_letter_are_sorted_only_in_short_runs():
    """Sorting them all takes quadratic time."""
    text = "x" + "\u0301\u0316" * 1000
    assert (sorted(tidy(text)), "\u0316" * 200 in tidy(text)) == (sorted(text), False)
