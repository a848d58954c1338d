import csv
import io
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.files.spreadsheets import defuse_csv, rows_as_csv
from agents.tools.kinds.sql.table import Limits, table


def test_rows_keep_their_digits_and_text_stays_text():
    rows = [[-3, Decimal("-12345678901234567890.10"), "=1+1"], [None, Decimal("0.0000001"), 'Zoë, "Z"\nL'], [0, 0, ""]]
    content, count = rows_as_csv(table(["n", "sum", "@note"], rows, Limits(rows=2, bytes=1000)))
    assert count == 2
    assert content.decode() == (
        '\ufeffn,sum,\'@note\r\n-3,-12345678901234567890.10,\'=1+1\r\n,0.0000001,"Zoë, ""Z""\nL"\r\n'
    )


def test_a_result_without_rows_is_its_header():
    assert rows_as_csv('{"columns":["a"],"rows":[]}') == (b"\xef\xbb\xbfa\r\n", 0)


@pytest.mark.parametrize(
    "text",
    [
        "3 rows changed.",
        "[1]",
        '{"columns":["a"]}',
        '{"columns":["a"],"rows":[[1,2]]}',
        '{"columns":["a"],"rows":[{"a":1}]}',
        '{"columns":["a"],"rows":[[[1]]]}',
        '{"columns":["a"],"rows":[[1]',
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_other_text_is_no_table(text):
    assert rows_as_csv(text) is None


@pytest.mark.parametrize(
    "text",
    ['a,b\r\n-5,"-1,200.50"\r\n', "a;b\n-3,5;+2%\n", "a,b\n-,-1e-3", 'a,b\n"one, -two\n- three",x@y.test\n', ""],
)
def test_a_harmless_csv_is_unchanged(text):
    assert defuse_csv(text) == text


@pytest.mark.parametrize(
    ("text", "defused"),
    [
        ('\ufeff=A1,b\n"=SUM(1,2)",-1+2', "\ufeff'=A1,b\n\"'=SUM(1,2)\",'-1+2"),
        ("a;b\n-1,2+A1;@x", "a;b\n'-1,2+A1;'@x"),
        ("a\tb\n1\t =A1", "a\tb\n1\t' =A1"),
        ("a,b\n1,x;=SUM(A1)", "a,b\n1,x;'=SUM(A1)"),
        ('a,b\n"=never closed,=A1', "a,b\n\"'=never closed,'=A1"),
    ],
)
def test_formulas_get_an_apostrophe(text, defused):
    assert defuse_csv(text) == defused


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.lists(st.text('=+@a(,;"\n\t ', max_size=6), min_size=2, max_size=2)), st.sampled_from(",;\t"))
def test_a_defused_csv_has_the_same_cells_and_no_formula(rows, separator):
    rows, file = [["a", "b"], *rows], io.StringIO()
    csv.writer(file, delimiter=separator).writerows(rows)
    read = list(csv.reader(io.StringIO(defuse_csv(file.getvalue())), delimiter=separator))
    assert [[cell.replace("'", "") for cell in row] for row in read] == rows
    assert not [cell for row in read for cell in row if cell.lstrip().startswith(("=", "+", "@"))]
