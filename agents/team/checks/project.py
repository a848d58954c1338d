"""A project as the checkers see it: the team's files, with our settings in place of any of theirs."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from agents.config.schema.team_checks import GateSettings
from agents.team.checks.layout import Files, is_protected, safe_path

HOUSE_RULES = """\
Source goes under src/, with every function annotated. The engineer's tests go under tests/ and the quality \
engineer's under tests/acceptance/, in files named test_*.py. The two suites run apart, and can't import each other.
pytest runs without plugins or conftest.py: keep fixtures in the test modules, and call async code with asyncio.run.
There is no network and no shell, and the project's folder is read-only: write to tmp_path.
pyproject.toml is provided. No one may write settings for a checker, stubs, or a top-level module named like one of \
the standard library or a checker.
Comments like `noqa`, `type: ignore`, `nosec` and `pragma: no cover` have no effect. A skipped or xfailed acceptance \
test counts as failed."""

_PYPROJECT = """\
[tool.pytest.ini_options]
testpaths = ["tests"]
pythonpath = ["src", "."]
addopts = "--import-mode=importlib"
norecursedirs = ["__pycache__"]

[tool.coverage.run]
source = ["src"]

[tool.coverage.report]
fail_under = {coverage:g}
include_namespace_packages = true

[tool.ruff]
target-version = "py311"
extend-exclude = ["tests/acceptance"]

[tool.ruff.lint]
select = ["E4", "E7", "E9", "F", "B", "C90", "TID251"]

[tool.ruff.lint.per-file-ignores]
"!src/**" = ["C90"]

[tool.ruff.lint.mccabe]
max-complexity = {complexity}

[tool.ruff.lint.flake8-tidy-imports.banned-api]
"typing.no_type_check".msg = "It turns the type check off."
"typing_extensions.no_type_check".msg = "It turns the type check off."

[tool.mypy]
files = ["src"]
mypy_path = "src"
explicit_package_bases = true
disallow_untyped_defs = true
check_untyped_defs = true
disable_error_code = ["import-untyped"]
"""


def project_settings(gates: GateSettings) -> dict[str, bytes]:
    """The files that the checkers are run with. Delivered with the project, they make a plain `pytest` work."""
    return {"pyproject.toml": _PYPROJECT.format(coverage=gates.coverage, complexity=gates.complexity).encode()}


@dataclass(frozen=True)
class Project:
    files: Files
    left_out: list[str]
    """The team's files that were left out because their paths are protected."""

    @classmethod
    def of(cls, files: Files, gates: GateSettings) -> Self:
        """The project made of these files. Raises ValueError if they can't all be put in one folder."""
        ours = project_settings(gates)
        theirs: dict[str, bytes] = {}
        for given, content in files.items():
            if (path := safe_path(given)) in theirs:
                raise ValueError(f"{path} is given twice.")
            theirs[path] = content
        left_out = sorted(path for path in theirs if is_protected(path) and theirs[path] != ours.get(path))
        kept = {path: theirs[path] for path in sorted(theirs) if path not in left_out} | ours
        if clashes := kept.keys() & {str(folder) for path in kept for folder in PurePosixPath(path).parents}:
            raise ValueError(f"{min(clashes)} is both a file and a folder.")
        return cls(kept, left_out)

    def modules(self, under: str = "") -> list[str]:
        return [path for path in self.files if path.startswith(under) and path.endswith(".py")]
