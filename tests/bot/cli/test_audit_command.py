import asyncio
import csv
import io
import json
from contextlib import redirect_stdout
from datetime import timedelta

import pytest

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from bot.cli.audit import log as command
from bot.cli.operations.usage import show_usage
from bot.settings import Settings
from storage.audit import chain
from storage.maintenance import forgetting
from storage.maintenance.retention import Retention
from storage.migrations import open_database

ARGS = {"name": "Müller 李", "note": "a;=1+1 \u202e \ud800 \x9b"}


@pytest.fixture
def settings(tmp_path):
    async def fill():
        async with open_database(url) as database:
            for days, requester in [(50, "U0OLD"), (2, "U0ANA00001"), (1, "cli:root as U0ANA00001")]:
                async with chain.audited(database) as log:
                    log.now -= timedelta(days=days)
                    log.record("requested", {"args": ARGS}, requester=requester, tool="refund", conversation="chat:1")
            await Retention(database, None, timedelta(days=30), {}).sweep()

    url = f"sqlite:///{tmp_path}/signoff.db"
    asyncio.run(fill())
    return Settings(database_url=url)


def export(settings, **given):
    with redirect_stdout(given.pop("to", None) or io.StringIO()) as out:
        command.export(
            settings, **{"as_csv": False, "since": None, "until": None, "tool": None, "person": None} | given
        )
    return out


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({"tool": "refnud"}, '--tool: .* Did you mean "refund"'),
        ({"tool": "Refund"}, '--tool: .* Did you mean "refund"'),
        ({"tool": ""}, "--tool: no entry"),
        ({"person": "<@U0ANA00001>"}, '--person: .* Did you mean "U0ANA00001"'),
        ({"person": "ana@example.com"}, "--person: .* Expected an id"),
        ({"since": "2025-04-01", "until": "2025-03-01"}, "is not before .* Swap them"),
        ({"since": "1d", "until": "7d"}, "is not before .* Swap them"),
        ({"since": "2025-03-01", "until": "2025-03-01"}, "--until is exclusive"),
        ({"since": "2999-01-01"}, "--since: 2999-01-01 is in the future"),
    ],
)
def test_a_filter_that_nothing_could_pass_is_an_error(settings, filters, cause):
    with pytest.raises(ConfigError, match=cause):
        export(settings, **filters)


def test_an_empty_period_is_explained(settings, capsys):
    assert export(settings, since="60d", until="40d", tool="refund").getvalue() == ""
    pruned, empty = capsys.readouterr().err.splitlines()
    assert pruned.startswith("Retention has removed the entries from before 2")
    assert empty.startswith("No entry matches. The log runs from 2")


def test_a_person_is_also_found_behind_a_terminal(settings, capsys):
    assert len(export(settings, person="U0ANA00001", since="7d").getvalue().splitlines()) == 2
    assert len(export(settings, person="cli:root").getvalue().splitlines()) == 1
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("as_csv", [True, False])
def test_letters_are_written_as_such_and_nothing_is_lost(settings, as_csv):
    written = export(settings, as_csv=as_csv, person="cli:root").getvalue()
    assert "Müller 李" in written
    assert all(line.isprintable() for line in written.splitlines())
    if as_csv:
        assert ";=" not in written
        [row] = csv.DictReader(io.StringIO(written))
    assert (json.loads(row["detail"]) if as_csv else json.loads(written)["detail"]) == {"args": ARGS}


def test_a_csv_file_is_utf8_that_excel_recognises_in_any_locale(settings, tmp_path):
    with (tmp_path / "audit.csv").open("w", encoding="ascii") as file:
        export(settings, as_csv=True, to=file)
    written = (tmp_path / "audit.csv").read_bytes().decode()
    assert written.startswith("\ufeffseq,")
    assert "Müller" in written


@pytest.mark.parametrize("head", ["", "3f2a", "Head: " + "0" * 64])
def test_a_mistyped_head_is_not_taken_for_tampering(settings, head):
    with pytest.raises(ConfigError, match="--head: expected the 64"):
        command.verify(settings, head)


def test_usage_since_a_future_date_is_an_error(settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match="in the future"):
        show_usage(settings, load_config(None, {}), "agent", "2999-01-01")


def exported(settings, path, **given):
    with path.open("w") as file:
        export(settings, to=file, **given)
    return path.read_text().splitlines(keepends=True)


@pytest.mark.parametrize("as_csv", [True, False])
@pytest.mark.parametrize(("since", "span"), [(None, "2 to 6"), ("36h", "3 to 6")])
def test_an_export_verifies_without_a_database_after_retention_and_forgetting(
    settings, tmp_path, capsys, as_csv, since, span
):
    async def forget():
        async with open_database(settings.database_url) as database:
            subject = forgetting.Subject(person="cli:root")
            assert await forgetting.forget(database, subject, await forgetting.survey(database, subject), {}, by="=me")
            return (await chain.verify(database)).head

    head, file = asyncio.run(forget()), tmp_path / "export"
    lines = exported(settings, file, as_csv=as_csv, since=since)
    assert command.verify(file, head)
    assert f"The file holds entries {span}." in capsys.readouterr().out

    file.write_text("".join([*lines, "\n", *lines[-2:]]).lstrip("\ufeff"), encoding="utf-16", newline="\r\n")
    assert command.verify(file, head), "Entries that were pushed twice, in a file that PowerShell saved."
    file.write_text("".join(lines[:-1]))
    assert not command.verify(file, head)


@pytest.mark.parametrize(
    ("tamper", "finding"),
    [
        (lambda a, b, c: [a.replace("Müller", "Miller"), b, c], "Entry 2 was changed"),
        (lambda a, b, c: [a, b.replace("cli:root as ", ""), c], "Entry 3 was changed"),
        (lambda a, b, c: [b, c], "Entry 1 was removed"),
        (lambda a, b, c: [a, c], "Entry 3 was removed"),
        (lambda a, b, c: [a, c, b], "Entry 3 was removed"),
        (lambda a, b, c: [a, b, b.replace("Müller", "Miller"), c], "Entry 3 is in the file twice"),
        (lambda a, b, c: [a, b.replace("{", '{"actor": "U0BOSS", ', 1), c], "Line 2 is not an entry"),
        (lambda a, b, c: [a, b.replace("{", '{"note": "fine", ', 1), c], "Line 2 has the added field 'note'"),
        (lambda a, b, c: [a, b, c[:40]], "Line 3 is not an entry"),
    ],
)
def test_a_changed_export_does_not_verify(settings, tmp_path, capsys, tamper, finding):
    file = tmp_path / "export"
    file.write_text("".join(tamper(*exported(settings, file))))
    assert not command.verify(file, None)
    assert finding in capsys.readouterr().out


@pytest.mark.parametrize("content", [b"", b"\x89PNG\r\n\0\xff", b"name,age\nAna,3\n", b'[{"seq": 1}]', b'{"seq": 1}'])
def test_a_file_that_is_no_export_is_not_taken_for_tampering(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ConfigError, match=r"audit export|no entries"):
        command.verify(tmp_path / "file", None)
