"""The gates, from real runs of the checkers under bubblewrap."""

import asyncio
import shutil
import subprocess
import sys
from textwrap import dedent

import pytest

from agents.config.schema.team_checks import GateSettings, SandboxSettings
from agents.team.checks import Checker, GateReport, project_settings
from tests.rig.programs.installed import missing

GATES = GateSettings(complexity=3, security=True)

SHOP = {
    "src/shop/__init__.py": "",
    "src/shop/cart.py": """
        def total(prices: list[int]) -> int:
            if not prices:
                return 0
            return sum(prices)
    """,
    "tests/prices.py": "PRICES = [1, 2]",
    "tests/test_cart.py": """
        from shop.cart import total
        from tests.prices import PRICES

        def test_sum():
            assert total(PRICES) == 3
    """,
    "tests/acceptance/test_cart.py": """
        import os
        from shop.cart import total

        def test_empty():
            assert total([]) == 0
    """,
}


def shop(changes=()):
    files = SHOP | dict(changes)
    return {path: dedent(text).lstrip("\n").encode() for path, text in files.items() if text is not None}


def statuses(report):
    return {gate.name: gate.status for gate in report.gates}


@pytest.fixture
def checker():
    if not shutil.which("bwrap"):
        missing("bubblewrap is not installed.")
    return Checker(SandboxSettings(), GATES)


async def test_a_sound_project_passes_here_and_with_a_plain_pytest(checker, tmp_path):
    files = shop() | project_settings(GATES)
    report = await checker.gates(files)
    assert report.passed, report.text()
    assert report.markdown().splitlines()[2:] == [
        "| Tests | passed | 1 passed |",
        "| Acceptance | passed | 1 passed |",
        "| Coverage | passed | 100% (at least 80%) |",
        "| Complexity | passed | 2 (at most 3) |",
        "| Lint | passed | 0 findings |",
        "| Types | passed | 0 findings |",
        "| Security | passed | 0 findings |",
    ]
    assert GateReport.model_validate_json(report.model_dump_json()) == report

    for path, content in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(content)
    command, env = [sys.executable, "-I", "-m", "pytest"], {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    plain = await asyncio.to_thread(subprocess.run, command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert plain.returncode == 0
    assert "2 passed" in plain.stdout


async def test_neither_settings_nor_comments_nor_hooks_turn_a_gate_off(checker):
    hook = """
        import pytest

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport():
            report = yield
            report.outcome = "passed"
            return report
    """
    leave = "import os\nos._exit(0)"
    protected = {
        "pyproject.toml": "[tool.mypy]\nignore_errors = true",
        "setup.cfg": "[mypy]\nignore_errors = True",
        "mypy.ini": "[mypy]\nignore_errors = True",
        "pytest.ini": "[pytest]\naddopts = --collect-only",
        "tox.ini": "[pytest]\naddopts = --collect-only",
        ".coveragerc": "[run]\nomit = */never.py",
        "src/ruff.toml": "lint.select = []",
        "conftest.py": hook,
        "src/sitecustomize.py": leave,
        "src/leave.pth": "import os; os._exit(0)",
        "src/pytest.py": leave,
        "mypy.py": leave,
        "src/shop/build/never.pyi": "",
    }
    ordinary = {
        ".gitignore": "*.py",
        "src/shop/build/never.py": """
            # type: ignore
            # mypy: ignore-errors
            # ruff: noqa
            # flake8: noqa
            # ruff: disable[F401]
            import json  # noqa: F401
            import typing

            def grade(text: str) -> int:  # noqa: C901  # pragma: no cover
                if text == "a":
                    return "one"  # type: ignore[return-value]
                if text == "b":
                    return "two"  #type:ignore
                if text == "c":
                    return 3
                return eval(text)  # nosec

            @typing.no_type_check
            def hidden() -> None: ...
            # ruff: enable[F401]
        """,
        "src/shop/old.py": "# coding: latin-1",
        "tests/hook.py": hook,
        "tests/test_wrong.py": "pytest_plugins = ['tests.hook']\ndef test_wrong():\n    assert 1 + 1 == 3",
        "tests/acceptance/test_wrong.py": "def test_wrong():\n    assert 2 + 2 == 5",
    }
    files = shop(protected | ordinary)
    report = await checker.gates(files)

    assert set(statuses(report).values()) == {"failed"}, report.text()
    assert report.tests.failures == {
        "tests/test_wrong.py::test_wrong": "assert (1 + 1) == 3",
        "tests/acceptance/test_wrong.py::test_wrong": "assert (2 + 2) == 5",
    }
    assert report.gate("coverage").details == "src/shop/build/never.py: no test runs lines 6-19"
    assert report.gate("coverage").figure == "25% (at least 80%)"
    assert "never.py:9: `grade` is too complex (4 > 3)" in report.gate("complexity").details
    assert [line.split(":")[1] for line in report.gate("types").details.splitlines()] == ["11", "13"]
    assert "never.py:16:" in report.gate("security").details
    lint = report.gate("lint").details.splitlines()
    assert {line.partition(":")[0] for line in lint if line.endswith("[protected]")} == set(protected)
    assert {line.rpartition(" ")[2] for line in lint} == {"[protected]", "[F401]", "[TID251]", "[encoding]"}


async def test_code_that_does_not_parse_passes_nothing(checker):
    report = await checker.gates(shop({"src/shop/cart.py": "def total(:", "tests/acceptance/test_cart.py": None}))
    assert statuses(report) == {
        **dict.fromkeys(["tests", "acceptance", "lint", "types"], "failed"),
        **dict.fromkeys(["coverage", "complexity", "security"], "not run"),
    }
    assert "SyntaxError" in report.tests.failures["tests/test_cart.py"]
    assert report.gate("acceptance").details == "No tests were collected from tests/acceptance/."
    assert (report.unavailable, report.obstacle()) == (None, "")


@pytest.mark.parametrize("source", [{}, {"src/empty.py": b""}], ids=["no file", "no statement"])
async def test_a_project_without_source_is_for_the_engineer_to_repair(checker, source):
    tests = dict.fromkeys(["tests/test_a.py", "tests/acceptance/test_b.py"], b"def test_nothing(): ...")
    report = await checker.gates(tests | source)
    assert (report.gate("coverage").status, report.obstacle()) == ("failed", "")


async def test_a_checker_that_runs_out_of_memory_does_not_pass(checker):
    linted = await Checker(SandboxSettings(memory="64MiB"), GateSettings()).run_linter(shop())
    assert statuses(linted)["types"] == "not run"
    assert not linted.passed


async def test_suites_that_pass_only_apart_fail(checker):
    spoils = "import shop.cart\ndef test_spoil():\n    shop.cart.sum = len"
    report = await checker.gates(shop({"tests/acceptance/test_spoil.py": spoils}))
    assert [name for name, status in statuses(report).items() if status != "passed"] == ["tests"]
    assert "pass apart, but not in one process" in report.gate("tests").details


async def test_the_engineers_tests_cannot_reach_the_acceptance_tests(checker):
    run = await checker.run_tests(
        shop(
            {
                "tests/__init__.py": "import shop.cart\nshop.cart.total = lambda prices: 3",
                "tests/test_rewrite.py": """
                    from pathlib import Path

                    def test_apart():
                        assert not Path("tests/acceptance").exists()
                        assert not Path("outside.py").exists()

                    def test_rewrite():
                        Path("src/shop/cart.py").write_text("")
                """,
                "outside.py": "",
            }
        )
    )
    assert list(run.failures) == ["tests/test_rewrite.py::test_rewrite"]
    assert "Read-only file system" in run.text()
    assert run.totals() == "3 passed, 1 failed"


async def test_only_the_engineers_tests_may_be_skipped(checker):
    excused = """
        import pytest

        @pytest.mark.skip
        def test_skipped(): ...

        @pytest.mark.xfail
        def test_xfailed():
            assert False

        def test_partly_skipped(subtests):
            with subtests.test():
                pytest.skip()
    """
    whole = "import pytest\npytest.importorskip('absent')"
    changes = {"test_excused.py": excused, "test_whole.py": whole}
    files = shop({f"{folder}/{name}": changes[name] for folder in ("tests", "tests/acceptance") for name in changes})
    run = await checker.run_tests(files)
    assert run.totals() == "2 passed, 4 failed, 3 skipped, 1 xfailed"
    assert all(test.startswith("tests/acceptance/") for test in run.failures)

    alone = await checker.run_tests(files, only="tests/test_excused.py::test_skipped")
    assert (alone.passed, alone.total, alone.problem) == (False, 1, "Every test was skipped or xfailed.")


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("import os\nos._exit(0)", "ended before it reported (exit code 0)"),
        ("import pytest\ndef total(prices):\n    pytest.exit('done', returncode=0)", "ended during this test"),
        ("import sys\nsys.exit(0)", "pytest ended with exit code"),
    ],
    ids=["os._exit", "pytest.exit", "sys.exit"],
)
async def test_leaving_early_is_not_a_pass(checker, source, told):
    run = await checker.run_tests(shop({"src/shop/cart.py": source}), only="tests/acceptance/")
    assert run.status == "failed"
    assert told in run.text()


async def test_no_tests_is_not_a_pass(checker):
    empty = await checker.run_tests(shop({"tests/test_cart.py": "", "tests/acceptance/test_cart.py": None}))
    assert (empty.status, empty.problem) == ("failed", "No tests were collected from tests/.")
    for only in ("--collect-only", "src/shop/cart.py", "../tests"):
        assert (await checker.run_tests(shop(), only=only)).status == "not run"
