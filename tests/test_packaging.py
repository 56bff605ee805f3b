"""Rapport as others get it: from a wheel, from a git URL, and as a checkout on Heroku.

Nothing is downloaded. Each case has an empty environment, and borrows the libraries from this one.
"""

import asyncio
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from contextlib import asynccontextmanager
from importlib.metadata import distributions
from pathlib import Path

import pytest
from packaging.utils import canonicalize_name

from tests.fakes.slack import FakeSlack
from tests.running import PATIENCE, ROOT

PACKAGES = {"rapport", "rapport_bots", "rapport_graph", "rapport_memory", "rapport_service"}
USERS_MODULES = ("bots", "graph", "memory", "service")
UV = (sys.executable, "-m", "uv", "--offline", "--no-cache", "--no-config")


def run(*command, cwd, env=None, input="", quiet=False):
    """Return a command's output. It has to succeed, and if `quiet`, with no warning."""
    env = os.environ | {"PYTHONPATH": ""} | (env or {})
    done = subprocess.run(command, cwd=cwd, env=env, input=input, capture_output=True, text=True)
    assert done.returncode == 0 and not (quiet and done.stderr), done.stdout + done.stderr
    return done.stdout


def new_environment(folder, requirement=None):
    """Make an environment that holds at most one distribution, and return its `bin` folder."""
    venv.create(folder, symlinks=True)
    if requirement:
        options = ("--no-deps", "--no-build-isolation", "--python", folder / "bin" / "python")
        backend = {"PYTHONPATH": sysconfig.get_path("purelib")}
        run(*UV, "pip", "install", *options, requirement, cwd=folder, env=backend)
    return folder / "bin"


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """A folder of links to what requirements.txt installs, and to nothing else."""
    folder = tmp_path_factory.mktemp("libraries")
    pinned = re.findall(r"^(\S+)==", (ROOT / "requirements.txt").read_text(), re.MULTILINE)
    for each in distributions():
        if canonicalize_name(each.name) in pinned:
            for name in {file.parts[0] for file in each.files} - {"..", "__pycache__"}:
                if not (folder / name).is_symlink():  # some share a namespace package
                    (folder / name).symlink_to(each.locate_file(name))
    return folder


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy of the working tree, without a developer's hidden files."""
    folder = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    shutil.copy(ROOT / ".gitignore", folder)
    return folder


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The wheel, built as in the image: from only what .dockerignore lets in."""
    folder = tmp_path_factory.mktemp("image")
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=folder)
    [built] = folder.glob("dist/*.whl")
    return built


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    return new_environment(tmp_path_factory.mktemp("from_wheel"), wheel)


@pytest.fixture(scope="module")
def from_git(checkout, tmp_path_factory):
    if not shutil.which("git"):
        pytest.skip("git is not on PATH")
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("GIT_")]:
            patch.delenv(name)  # in a hook, they name the developer's own repository
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        for step in (["init"], ["add", "."], ["commit", "--message", "Everything"]):
            run(*git, *step, cwd=checkout)
        return new_environment(tmp_path_factory.mktemp("from_git"), f"git+{checkout.as_uri()}")


@pytest.fixture(params=["from_wheel", pytest.param("from_git", marks=pytest.mark.slow)])
def installed(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def project(tmp_path):
    """A user's folder, whose modules have the names that such projects use."""
    for name in USERS_MODULES:
        (tmp_path / f"{name}.py").write_text("OWNER = 'user'\n")
    return tmp_path


def test_the_wheel_holds_the_migrations_the_type_markers_and_no_generic_name(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    top_level = {name.partition("/")[0] for name in names}
    assert {name for name in top_level if not name.endswith(".dist-info")} == PACKAGES
    assert {f"{package}/py.typed" for package in PACKAGES} <= names
    migrations = {file.relative_to(ROOT / "memory") for file in ROOT.glob("memory/**/*.sql")}
    assert len(migrations) >= 9 and migrations <= set(map(Path, names))


def test_the_public_names_import_beside_a_users_modules(installed, project, libraries):
    program = f"""
import rapport, {", ".join(USERS_MODULES)}
from rapport import MemoryStore, RapportError, open_store, user_label
print(rapport.__file__, *sorted(rapport.__all__), sep="\\n")
print(*(each.OWNER for each in ({", ".join(USERS_MODULES)})))
"""
    env = {"PYTHONPATH": f"{project}:{libraries}"}
    out = run(installed / "python", "-c", program, cwd=project, env=env)
    file, *names, owners = out.splitlines()
    assert Path(file).is_relative_to(installed.parent)
    assert names == ["MemoryStore", "RapportError", "open_store", "user_label"]
    assert owners == "user user user user"


@pytest.mark.usefixtures("downloaded_embedder")
async def test_the_command_migrates_and_answers_beside_a_users_modules(
    installed, project, libraries, env, empty_database_url
):
    env |= {"PYTHONPATH": f"{project}:{libraries}", "DATABASE_URL": empty_database_url}
    command, typed = (installed / "rapport", "chat"), "\ufeffI live in Tokyo.\r\n\r\n"
    shown = await asyncio.to_thread(run, *command, cwd=project, env=env, input=typed, quiet=True)
    assert shown == "Noted.\n"


@pytest.mark.slow
def test_mypy_sees_the_real_types(from_wheel, project):
    (project / "agent.py").write_text(
        "import rapport\n\n"
        "async def main(given: rapport.MemoryStore) -> None:\n"
        "    reveal_type(given)\n"
        "    async with rapport.open_store() as opened:\n"
        "        reveal_type(opened)\n"
    )
    options = ("--strict", "--python-executable", from_wheel / "python", "--cache-dir", os.devnull)
    out = run(sys.executable, "-m", "mypy", *options, "agent.py", cwd=project)
    assert len(re.findall(r'Revealed type is "rapport_memory\.[\w.]+\.MemoryStore"', out)) == 2, out


@pytest.mark.slow
async def test_the_released_procfile_runs_in_a_checkout_that_is_not_installed(
    checkout, libraries, env, empty_database_url, tmp_path
):
    lines = dict(line.split(": ") for line in (checkout / "Procfile").read_text().splitlines())
    assert lines == {
        "release": "python -m service migrate",
        "web": "python -m service serve",
        "worker": "python -m service serve worker",
    }
    python = new_environment(tmp_path) / "python"
    commands = {name: (python, *shlex.split(line)[1:]) for name, line in lines.items()}
    env |= {"PYTHONPATH": f"{checkout}:{libraries}", "DATABASE_URL": empty_database_url}

    @asynccontextmanager
    async def dyno(name):
        process = await asyncio.create_subprocess_exec(
            *commands[name], cwd=checkout, env=os.environ | env, stderr=subprocess.PIPE
        )
        try:
            yield process
        finally:
            if process.returncode is None:
                process.terminate()
            await process.communicate()
        assert process.returncode == 0

    async def parts_served(process):
        logged = b""
        async with asyncio.timeout(2 * PATIENCE):
            async for line in process.stderr:
                if serving := re.search(r"Serving: ([a-z, ]+)", (logged := logged + line).decode()):
                    return set(serving[1].split(", "))
        pytest.fail(logged.decode())

    await asyncio.to_thread(run, *commands["release"], cwd=checkout, env=env)
    async with FakeSlack(minute=0) as slack:
        env |= slack.env
        async with dyno("web") as web, dyno("worker") as worker:
            assert await parts_served(web) == {"slack", "worker", "clock"}
            assert await parts_served(worker) == {"worker"}
            await slack.connected()
            ana = slack.add_user("Ana")
            said = await slack.say(ana, slack.dm(ana), "Hi")
            await slack.until(lambda: [r.text for r in slack.replies_to(said)] == ["Noted."])
