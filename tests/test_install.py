"""The product as users get it: installed outside the checkout."""

import os
import shutil
import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support.docs import ROOT

SOURCES = ("pyproject.toml", "README.md", "rigd", "rigctl", "views", "schemas")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_wheel(source, folder):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, source)
    [wheel] = folder.glob("*.whl")
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"rigd", "rigctl"}
    return wheel


def as_git_url(source, folder):
    author = "-c", "user.name=Test", "-c", "user.email=test@example.invalid"
    for step in (("init",), ("add", "."), (*author, "commit", "-m", "Snapshot")):
        run("git", *step, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_the_demo_runs_from_an_installed_copy(tmp_path, package):
    source, target = tmp_path / "source", tmp_path / "venv"
    source.mkdir()
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(
                ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(ROOT / name, source)
    # It borrows this environment's libraries, so the test needs no network. A folder that is
    # added in this way does not bring its own .pth files, so the checkout stays out of reach.
    venv.create(target)
    [packages] = target.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    python = target / "bin/python"
    install = "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed"
    run(python, *install, package(source, tmp_path), cwd=tmp_path)
    shutil.rmtree(source)

    assert Path(run(python, "-c", "import rigd; print(rigd.__file__)", cwd=target)).is_relative_to(
        target
    )
    (scratch := tmp_path / "scratch").mkdir()
    printed = run(
        target / "bin/rigctl", "demo", cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)}
    )
    assert "handed-off" in printed and "already_claimed" in printed
    assert list(scratch.iterdir()) == []
    assert not Path(os.environ["RIG_HOME"]).exists()
