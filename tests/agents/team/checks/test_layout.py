"""Paths, protected files and settings. Nothing here needs a sandbox."""

import pytest
from pydantic import ValidationError

from agents.config.schema.team_checks import GateSettings, SandboxSettings
from agents.team.checks import Checker, is_acceptance, is_protected, safe_path


def test_paths_are_normalised():
    assert safe_path("./src//shop/./cart.py") == "src/shop/cart.py"
    assert safe_path(".github/workflows/ci.yml") == ".github/workflows/ci.yml"
    assert is_acceptance("./tests//acceptance/test_cart.py")
    assert not is_acceptance("tests/acceptance_test.py")


def test_paths_that_leave_the_project_or_are_not_portable_are_refused():
    outside = ["/etc/x", "../x", "src/../../x", "tests/x/../acceptance/test_a.py", "~/x", "C:/x", "src\\..\\x"]
    odd = ["", ".", "src/", "a\0", "a\n", "-rf", "@args", "a b", "café.py", "a::b", "setup.cfg.", "a" * 101, "a/" * 200]
    for path in outside + odd:
        with pytest.raises(ValueError, match=r"path|project"):
            safe_path(path)


def test_what_would_alter_the_gates_is_protected():
    protected = """
        pyproject.toml ./PyProject.toml src/pyproject.toml setup.cfg setup.py pytest.ini .pytest.ini pytest.toml tox.ini
        .coveragerc ruff.toml src/.ruff.toml mypy.ini .mypy.ini src/.bandit conftest.py tests/acceptance/conftest.py
        src/sitecustomize.py src/usercustomize/__init__.py src/a.pth src/shop/cart.pyi src/shop/cart.pyc src/a.so
        src/a-1.dist-info/entry_points.txt .git/hooks/pre-commit pytest.py src/pytest.py src/_pytest/main.py
        src/coverage/__init__.py mypy/__main__.py src/json.py src/__init__.py src/tests/acceptance/test_a.py
        tests/acceptance tests/Acceptance/test_a.py Tests/test_a.py SRC/a.py
    """
    ordinary = """
        src/shop/__init__.py src/shop/json.py src/shop/coverage.py tests/__init__.py tests/test_json.py README.md
        tests/acceptance/test_a.py Dockerfile .github/workflows/ci.yml .gitignore deploy/rollback.py html/index.html
    """
    assert [path for path in protected.split() if not is_protected(path)] == []
    assert [path for path in ordinary.split() if is_protected(path)] == []


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"../a.py": b""}, "leaves the project"),
        ({"src/a.py": b"", "./src/a.py": b""}, "given twice"),
        ({"src/a": b"", "src/a/b.py": b""}, "both a file and a folder"),
    ],
)
async def test_files_that_make_no_project_are_not_run(files, problem):
    report = await Checker(SandboxSettings(), GateSettings()).gates(files)
    assert {gate.status for gate in report.gates} == {"not run"}
    assert problem in report.text()
    assert report.unavailable is None


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"command": ["docker", "run", "image"]}, "pass it {workspace}"),
        ({"command": []}, "must name a program"),
        ({"python": ".venv/bin/python"}, "absolute path"),
        ({"packages": ["python-dateutil"]}, "not a name to import"),
        ({"memory": 512}, "counts bytes"),
        ({"max_output": "2MB"}, "between 1KB and 1MB"),
    ],
)
def test_mistaken_settings_are_explained(settings, problem):
    with pytest.raises(ValidationError, match=problem):
        SandboxSettings(**settings)
