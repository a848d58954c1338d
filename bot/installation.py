"""Finds an installation's `.env` and database, from whichever folder a command is run in.

They are beside signoff.yaml, unless the bot is started with `-c` in a folder that holds them. Such a bot notes its
folder beside the file, for the commands that are run elsewhere.
"""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from agents.config.loader import DEFAULT_PATH
from agents.config.yaml.syntax import unseen_character
from agents.config.yaml.text import read_text
from agents.config_types.errors import ConfigError
from bot.settings import Settings, load_environment
from storage.address import parse_url
from storage.errors import DatabaseSetupError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Installation:
    file: Path
    folder: Path
    """Where a relative DATABASE_URL starts."""
    environment: dict[str, str]
    """With the variables of its `.env`, and an absolute DATABASE_URL."""

    def note_folder(self) -> None:
        """Notes the starting bot's folder, so that commands that are given only its file can find it."""
        if self.folder == self.file.parent.resolve() or self.folder in _noted_folders(self.file):
            return
        try:
            with _note_path(self.file).open("a", encoding="utf-8") as note:
                note.write(f"\n{self.folder}\n" if note.tell() else f"{self.folder}\n")
        except OSError as error:
            why = f"{_note_path(self.file)} can't be written ({error.strerror})"
            log.warning("Run other signoff commands in %s, or put that path in the note: %s", self.folder, why)


@dataclass(frozen=True)
class _Candidate:
    """A folder, and what shows that an installation is there."""

    folder: Path
    database_url: str
    has_dotenv: bool
    has_default_database: bool
    has_database: bool
    """Its SQLite file exists, or its `.env` names a database."""
    has_slack_token: bool
    has_run_a_bot: bool

    @classmethod
    def at(cls, folder: Path, environ: Mapping[str, str]) -> "_Candidate":
        dotenv: dict[str, str] = {}
        with suppress(ConfigError):  # it may be another program's. If it is ours, reading it again reports the mistake
            dotenv = load_environment(folder, {})
        named, token = (bool(dotenv.get(name, "").strip()) for name in ("DATABASE_URL", "SLACK_BOT_TOKEN"))
        url = environ.get("DATABASE_URL", "").strip() or dotenv.get("DATABASE_URL", "").strip()
        url, path = _anchored(url or Settings().database_url, folder)
        exists, has_dotenv = path is not None and os.path.exists(path), os.path.isfile(folder / ".env")
        has_run_a_bot = os.path.exists(f"{path.resolve()}.lock") if path else named and token
        return cls(folder, url, has_dotenv, exists and not named, exists or named, token, has_run_a_bot)


def find_installation(file: Path | None, environ: Mapping[str, str]) -> Installation:
    """`file` is what `-c` gave. Raises ConfigError for a mistake in `.env`, or if two installations fit."""
    if file and (os.path.isdir(file) or not os.path.exists(file)):
        read_text(file)  # which says what is wrong with it
    file = (file or DEFAULT_PATH).absolute()
    found = _choose(file, environ)
    elsewhere = found.has_dotenv and found.folder != Path.cwd()
    folder = found.folder if elsewhere else Path()
    variables = load_environment(folder, environ)
    _refuse_misspelt_variables(folder, variables, file, found)
    return Installation(file, found.folder, variables | {"DATABASE_URL": found.database_url})


def _refuse_misspelt_variables(folder: Path, variables: Mapping[str, str], file: Path, found: _Candidate) -> None:
    """Raises ConfigError for a typo that would silently give an empty database, or send prompts to another server.

    Other programs may share `.env`, so other unknown variables are allowed.
    """
    at_stake = ["LLM_BASE_URL"] if found.has_database else ["LLM_BASE_URL", "DATABASE_URL"]
    unset = [name for name in at_stake if not variables.get(name, "").strip()]
    for name, value in load_environment(folder, {}).items():
        if name.isupper() and name.lower() in Settings.model_fields:
            if advice := unseen_character(variables[name].strip()):
                raise ConfigError(f"{folder / '.env'}: {name}: {advice}")
        elif value.strip() and (close := get_close_matches(name.upper(), unset, n=1, cutoff=0.9)):
            is_another = close[0] in name  # such as DATABASE_URL_2 or VLLM_BASE_URL
            if not is_another and not (os.path.isfile(file) and f"${{{name}}}" in read_text(file)):
                raise ConfigError(f"{folder / '.env'}: {name}: nothing reads this variable. Did you mean {close[0]}?")


def _choose(file: Path, environ: Mapping[str, str]) -> _Candidate:
    beside, here = _Candidate.at(file.parent.resolve(), environ), _Candidate.at(Path.cwd(), environ)
    noted = _noted_folders(file)
    if here.folder in noted:
        return here
    if noted and not (beside.has_run_a_bot or here.has_run_a_bot):
        if len(noted) > 1:
            raise ConfigError(f"Bots run {file} in {' and in '.join(map(str, noted))}. Run this in one of those.")
        return _Candidate.at(noted[0], environ)
    if here.database_url == beside.database_url:  # only the `.env` is in question
        return here if here.has_slack_token and not beside.has_slack_token else beside
    if not (beside.has_dotenv or beside.has_database):
        return here if here.has_database or here.has_slack_token else beside
    has_another_file = (here.folder / DEFAULT_PATH).exists()
    if not here.has_run_a_bot:
        return here if here.has_default_database and not (beside.has_database or has_another_file) else beside
    if beside.has_run_a_bot and has_another_file:
        return beside
    if not (beside.has_run_a_bot or has_another_file):
        return here
    raise ConfigError(
        f"Both {beside.folder} and {here.folder} hold an installation, and {file.name} could belong to either. "
        f"For the first, run this there. For the second, write its path in {_note_path(file)}."
    )


def _anchored(written: str, folder: Path) -> tuple[str, Path | None]:
    """The URL with a SQLite path made absolute, and that path. A wrong URL is left for the settings to report."""
    with suppress(DatabaseSetupError):
        if (url := parse_url(written)).get_backend_name() == "sqlite":
            path = folder / str(url.database)
            return url.set(drivername="sqlite", database=str(path)).render_as_string(), path
    return written, None


def _note_path(file: Path) -> Path:
    return file.with_name(f"{file.name}.workdir")


def _noted_folders(file: Path) -> list[Path]:
    """The folders in the file's note, without those that are gone or were on the machine that it was copied from."""
    lines = read_text(note).splitlines() if (note := _note_path(file)).is_file() else []
    folders = ((file.parent / line.strip()).resolve() for line in lines if line.strip())
    return [folder for folder in dict.fromkeys(folders) if os.path.isdir(folder)]
