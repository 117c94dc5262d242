"""The ways to install that docs/reference/python.md gives. pip needs its index, for the dependencies."""

import os
import shutil
import subprocess
import sys
import venv

import pytest
from conftest import ROOT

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


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_it_installs_and_runs_outside_the_checkout(cluster, tmp_path, way):
    clone = tmp_path / "clone"
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "Makefile", "shared/python"]
    for name in output_of(*listing, cwd=ROOT).splitlines():
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, clone / name)
    if way == "wheel":
        output_of("make", "wheel", f"PYTHON={sys.executable}", cwd=clone)
        [source] = clone.glob("dist/weftrm-*-py3-none-any.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        for args in (["init"], ["add", "."], ["commit", "--message", "test"]):
            output_of(*git, *args, cwd=clone)
        source = f"git+{clone.as_uri()}#subdirectory=shared/python"

    venv.create(tmp_path / "env", symlinks=True)
    python, pins = tmp_path / "env/bin/python", ROOT / "shared/python/requirements-dev.txt"
    output_of(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", "--constraint", pins, source)
    shutil.rmtree(clone)
    bare = {"WEFT_CONFIG": os.environ["WEFT_CONFIG"], "PATH": str(tmp_path)}  # with no weft binary
    assert output_of(python, "-c", PROGRAM, cwd=tmp_path, env=bare) == "installed\n"
