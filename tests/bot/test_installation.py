from pathlib import Path

import pytest

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from bot.installation import find_installation

FILE = {"signoff.yaml": ""}
CHATTED = {"signoff.db": ""}
SERVED = CHATTED | {"signoff.db.lock": ""}
POSTGRES = "postgresql://db.test/signoff"


def dotenv(mark, **variables):
    return {".env": "".join(f"{name}={value}\n" for name, value in {"MARK": mark, **variables}.items())}


def bots_dotenv(mark, **variables):
    return dotenv(mark, SLACK_BOT_TOKEN=f"xoxb-{mark}", **variables)


@pytest.fixture
def found(tmp_path, monkeypatch):
    """Lays out folders, and gives the `.env` and the database that `-c etc/signoff.yaml` leads to from one of them."""

    def find(cwd="here", environ=None, *, start_a_bot=False, **folders):
        for folder, files in ({cwd: {}} | folders | {"etc": FILE | folders.get("etc", {})}).items():
            (tmp_path / folder).mkdir(exist_ok=True)
            for name, text in files.items():
                (tmp_path / folder / name).write_text(text)
        monkeypatch.chdir(tmp_path / cwd)
        installation = find_installation(Path("../etc/signoff.yaml"), environ or {})
        if start_a_bot:
            installation.note_folder()
        database = installation.environment["DATABASE_URL"].removeprefix(f"sqlite:///{tmp_path}/")
        return installation.environment.get("MARK"), database

    return find


@pytest.mark.parametrize(
    "here",
    [
        pytest.param({}, id="an empty folder"),
        pytest.param(CHATTED, id="a database that a chat left"),
        pytest.param(dotenv("other", DATABASE_URL=POSTGRES), id="another program"),
        pytest.param({".env": "not a variable\n"}, id="another program's syntax"),
        pytest.param(FILE | SERVED | bots_dotenv("other"), id="another installation"),
    ],
)
def test_what_is_beside_the_file_is_used_from_any_folder(found, here):
    assert found(here=here, etc=SERVED | bots_dotenv("own")) == ("own", "etc/signoff.db")


@pytest.mark.parametrize(
    ("etc", "environ", "database"),
    [
        (dotenv("own"), {}, "etc/signoff.db"),
        (dotenv("own", DATABASE_URL="sqlite:///data/bot.db"), {}, "etc/data/bot.db"),
        (dotenv("own"), {"DATABASE_URL": "sqlite:///bot.db"}, "etc/bot.db"),
        (dotenv("own", DATABASE_URL="sqlite:///bot.db"), {"DATABASE_URL": POSTGRES}, POSTGRES),
    ],
)
def test_a_new_database_goes_beside_the_file(found, etc, environ, database):
    assert found(environ=environ, etc=etc, here=dotenv("other")) == ("own", database)


@pytest.mark.parametrize(
    ("here", "etc", "expected"),
    [
        (SERVED, {}, (None, "here/signoff.db")),
        (CHATTED, {}, (None, "here/signoff.db")),
        (SERVED | FILE | bots_dotenv("own"), {}, ("own", "here/signoff.db")),
        (SERVED | bots_dotenv("own"), CHATTED | dotenv("blank"), ("own", "here/signoff.db")),
        (bots_dotenv("own", DATABASE_URL=POSTGRES), dotenv("blank"), ("own", POSTGRES)),
    ],
)
def test_an_installation_in_the_working_folder_keeps_its_database_and_is_found_from_elsewhere(
    found, here, etc, expected
):
    assert found(here=here, etc=etc, start_a_bot=True) == expected
    assert found("elsewhere", elsewhere=CHATTED | dotenv("other")) == (expected[0] or "other", expected[1])
    assert found("etc")[1] == expected[1]


def test_two_installations_of_one_file_are_never_guessed_between(found):
    for name in ("staging", "production"):
        assert found(name, **{name: SERVED | bots_dotenv(name)}, start_a_bot=True) == (name, f"{name}/signoff.db")
    assert found("staging") == ("staging", "staging/signoff.db")
    with pytest.raises(ConfigError, match=r"staging and in .*production\. Run this in one of those"):
        found("elsewhere")


def test_bots_that_have_run_in_both_folders_need_a_word(found):
    with pytest.raises(ConfigError, match=r"could belong to either.* write its path in .*signoff\.yaml\.workdir"):
        found(here=SERVED, etc=SERVED)
    assert found(etc={"signoff.yaml.workdir": "../here\r\n"}) == (None, "here/signoff.db")


def test_a_file_that_is_not_there_names_no_installation(tmp_path):
    with pytest.raises(ConfigError, match=r"signof\.yaml: no such file"):
        find_installation(tmp_path / "signof.yaml", {})


@pytest.mark.parametrize("name", ["database_url", "DATABSE_URL", "DATABASE-URL", "DATABASE_URI"])
def test_a_mistyped_setting_is_named_unless_the_file_uses_it(found, name):
    with pytest.raises(ConfigError, match=f"{name}: nothing reads this variable. Did you mean DATABASE_URL"):
        found(etc=dotenv("own", **{name: POSTGRES}))
    assert found(etc={"signoff.yaml": f"url: ${{{name}}}"}) == ("own", "etc/signoff.db")


def test_other_programs_variables_are_let_be(found):
    names = ["DATABASE_URL2", "VLLM_BASE_URL", "VLLM_MODEL", "AWS_ACCESS_KEY", "SLACK_API_TOKEN", "OPENAPI_API_KEY"]
    others = dotenv("own", **dict.fromkeys(names, "x"), SIGNATURE="Best\xa0wishes")
    assert found(etc=others) == ("own", "etc/signoff.db")


def test_a_name_like_database_url_is_let_be_once_there_is_a_database(found):
    assert found(etc=SERVED | dotenv("own", DATABASE_URI=POSTGRES)) == ("own", "etc/signoff.db")
    with pytest.raises(ConfigError, match="Did you mean LLM_BASE_URL"):
        found(etc=dotenv("own", LLM_BASEURL="http://127.0.0.1:8000/v1"))


def test_an_unseen_character_in_a_value_is_named(found):
    with pytest.raises(ConfigError, match=r"DATABASE_URL: .* can't be seen \(U\+200B\)"):
        found(etc=dotenv("own", DATABASE_URL="sqlite:///signoff.db\u200b"))


def test_a_file_under_a_similar_name_is_not_passed_over_and_does_not_hinder_a_freeze(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "signoff.yml").touch()
    environment = find_installation(None, {}).environment
    assert environment["DATABASE_URL"] == f"sqlite:///{tmp_path}/signoff.db"
    with pytest.raises(ConfigError, match=r"but there is signoff\.yml"):
        load_config(None, environment)
