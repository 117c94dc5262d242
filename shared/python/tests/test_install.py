"""The ways to install that the manual gives, and the tutorial. pip needs its index, for the dependencies."""

import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from conftest import ROOT

PINS = ROOT / "shared/python/requirements-dev.txt"
TUTORIAL = ROOT / "docs/tutorials" / "python.md"

PROGRAM = """
import importlib.resources, sys, weft
assert weft.__file__.startswith(sys.prefix), weft.__file__
assert all((importlib.resources.files(weft) / name).is_file() for name in ("py.typed", "messages.pyi"))
sys.stdout.buffer.write(weft.Client().run(["echo"], each=["installed"], memory="64M").output())
"""


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    clone = tmp_path / "clone"
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "Makefile", "shared/python"]
    for name in output_of(*listing, cwd=ROOT).splitlines():
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, clone / name)
    return clone


def test_the_wheel_installs_and_runs_outside_the_checkout(cluster, tmp_path, clone):
    output_of("make", "wheel", f"PYTHON={sys.executable}", cwd=clone)
    [wheel] = clone.glob("dist/weftrm-*-py3-none-any.whl")
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    output_of(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", "--constraint", PINS, wheel)
    shutil.rmtree(clone)
    bare = {"WEFT_CONFIG": os.environ["WEFT_CONFIG"], "PATH": str(tmp_path)}  # with no weft binary
    assert output_of(python, "-c", PROGRAM, cwd=tmp_path, env=bare) == "installed\n"


def test_the_tutorial_installs_from_git_and_prints_what_it_shows(cluster, tmp_path, clone):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for args in (["init"], ["add", "."], ["commit", "--message", "test"]):
        output_of(*git, *args, cwd=clone)

    # The blocks mean what they do to tests/internal/tutorial.
    page = TUTORIAL.read_text().replace("/path/to/your/clone", str(clone))
    script = shown = ""
    for name, language, text in re.findall(r"(?s)(?:as `([^`]+)`:\n\n)?```(\w*)\n(.*?)```", page):
        if name:
            script += f"cat >{name} <<'END'\n{text}END\n"
        elif language == "sh":
            script += text
        else:
            assert language == "text", f"this block is not commands, their output, or a file with a name:\n{text}"
            shown += text
    (folder := tmp_path / "empty").mkdir()
    env = os.environ | {"PIP_CONSTRAINT": str(PINS), "PIP_NO_COMPILE": "1"}
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    assert output_of("bash", "-ec", script, cwd=folder, env=env) == shown
