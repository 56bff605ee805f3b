import re
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from rapport_memory.errors import RapportError
from rapport_service.checks.environment import check_environment
from rapport_service.cli import app
from rapport_service.settings import Settings, load_settings, unknown_variables
from tests.running import ROOT

MANUAL = (ROOT / "docs/settings.md").read_text()
DEFAULTS = dict(re.findall(r"^\| `([A-Z_]+)` \|([^|]*)\|", MANUAL, re.MULTILINE))


def test_the_manual_lists_every_setting_with_its_default(environ):
    assert DEFAULTS.keys() == Settings.variables().keys()
    unset = Settings()
    for name, field in Settings.variables().items():
        if written := re.search("`(.+)`", DEFAULTS[name]):
            environ[name] = written[1]
            assert getattr(Settings(), field) == Settings.model_fields[field].default, name
        elif field != "home":
            assert not getattr(unset, field), name


def test_the_docs_name_no_setting_that_does_not_exist():
    pages = [ROOT / "README.md", ROOT / ".env.example", *ROOT.glob("docs/*.md")]
    named = set(re.findall(r"\bRAPPORT_(?!TEST_)[A-Z_]+", " ".join(map(Path.read_text, pages))))
    assert named <= Settings.variables().keys()


def test_every_command_is_in_the_manual():
    section = (ROOT / "docs/commands.md").read_text().partition("## The command line")[2]
    assert get_command(app).commands.keys() <= set(re.findall(r"`([a-z-]+)", section))


def test_the_help_cuts_no_line_short_and_the_version_is_shown():
    assert "..." not in CliRunner().invoke(app, "--help").output.partition("Commands:")[2]
    assert CliRunner().invoke(app, "--version").output == version("rapport-bot") + "\n"


def test_every_link_in_the_docs_leads_somewhere():
    def prose(page):
        return re.sub(r"(?s)```.*?```", "", page.read_text())

    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.+)", prose(page).lower())
        return {re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings}

    broken = []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_example_file_has_every_setting_and_works_as_it_is():
    example = ROOT / ".env.example"
    listed = dict(re.findall(r"(?m)^(?:# )?([A-Z_]+)=(.*)", example.read_text()))
    assert listed.keys() == {*Settings.variables(), "POSTGRES_PASSWORD"}
    assert all(
        f"`{listed[name]}`" in DEFAULTS[name] for name in listed.keys() - {"PORT"} if listed[name]
    )
    unset = Settings()
    Path(".env").write_text(example.read_text())
    assert load_settings().model_dump() == unset.model_dump()


def test_an_env_file_from_windows_reads_like_a_clean_one(environ):
    environ["RAPPORT_MODEL"] = "from-the-environment"
    lines = ["PORT = 8080 ", "export RAPPORT_ALLOW_SPACES='T1, T2' # ours", "RAPPORT_MODEL=other"]
    Path(".env").write_text("\r\n".join(lines), "utf-8-sig")
    settings = load_settings()
    assert (settings.port, settings.allow_spaces) == (8080, {"T1", "T2"})
    assert settings.model == "from-the-environment"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("PORT=8080".encode("utf-16"), "save it as UTF-8"),
        (b"PORT=8080\n\nRAPPORT_ALLOW_SPACES: T1\n", "line 3 of .env"),
        (b"RAPPORT_BLOCK_PEOPLE=U1,\nhunter2\n", "line 2 of .env"),
        ("\u200bRAPPORT_BLOCK_PEOPLE=hunter2".encode(), "line 1 of .env"),
        (b'OPENAI_API_KEY="hunter2\n', "line 1 of .env"),
        (b"PORT=hunter2\nRAPPORT_IMAGES=maybe", "RAPPORT_IMAGES is not valid.* PORT is not valid"),
        (b"DATABASE_URL=postgres://me:hunter2@db/x", "needs RAPPORT_SECRET_KEY"),
        (b"RAPPORT_SECRET_KEY=hunter2", "at least 16"),
    ],
)
def test_a_fault_is_named_without_its_value(content, cause):
    Path(".env").write_bytes(content)
    with pytest.raises(RapportError, match=cause) as refusal:
        load_settings()
    assert "hunter2" not in str(refusal.value)


def test_a_needless_prefix_is_pointed_out(environ):
    environ["RAPPORT_DATABASE_URL"] = "postgres://db/x"
    assert unknown_variables()["RAPPORT_DATABASE_URL"].endswith("Did you mean DATABASE_URL?")


def test_an_empty_line_of_the_example_does_not_undo_a_setting_above_it():
    added = "RAPPORT_MODEL=first\nRAPPORT_ALLOW_SPACES=T1\n"
    Path(".env").write_text(f"{added}{(ROOT / '.env.example').read_text()}RAPPORT_MODEL=last\n")
    settings = load_settings()
    assert (settings.allow_spaces, settings.model) == ({"T1"}, "last")


def test_a_name_in_a_list_of_ids_is_warned_of(environ):
    wrong = {"BLOCK_CHANNELS": "C01 #hr", "ALLOW_SPACES": "*", "BLOCK_ROLES": "Guests"}
    right = {"ALLOW_PEOPLE": "U01 42 slack:T1:U1 discord:42", "IN_LINE_CHANNELS": "*"}
    environ.update({f"RAPPORT_{name}": value for name, value in (wrong | right).items()})
    warned = {finding.detail.split()[0] for finding in check_environment(Settings())}
    assert warned == {f"RAPPORT_{name}" for name in wrong}
