"""The built wheel works by itself, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
import venv
import zipfile
from pathlib import Path
from urllib.request import urlopen

import pytest

ROOT = Path(__file__).parent.parent
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_light_requirements_are_the_dependencies_less_those_of_training():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    training = ("torch", "tensorboard", "stable-baselines3", "sb3-contrib")
    listed = (ROOT / "requirements-light.txt").read_text().splitlines()[1:]
    assert listed == [line for line in project["dependencies"] if not line.startswith(training)]


@pytest.mark.slow
def test_the_wheel_built_from_the_sdist_trains_evaluates_and_serves(tmp_path):
    source, dist, home = tmp_path / "source", tmp_path / "dist", tmp_path / "env"
    leftovers = shutil.ignore_patterns(
        ".*", "runs", "site", "node_modules", "build", "dist", "*.egg-info", "__pycache__"
    )
    shutil.copytree(ROOT, source, ignore=leftovers)
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", dist, cwd=source)
    (wheel,), (sdist,) = dist.glob("*.whl"), dist.glob("*.tar.gz")

    shipped = set(zipfile.ZipFile(wheel).namelist())
    for package in (source / "zwijn_env", source / "agents" / "zwijn_agents"):
        files = {
            p.relative_to(package.parent).as_posix() for p in package.rglob("*") if p.is_file()
        }
        assert f"{package.name}/py.typed" in files
        assert files <= shipped
    assert {name.split("/")[0] for name in shipped if "dist-info" not in name} == {
        "zwijn_env",
        "zwijn_agents",
    }
    with tarfile.open(sdist) as archive:
        assert {"README.md", "constraints.txt"} <= {Path(name).name for name in archive.getnames()}

    # A new environment that borrows this one's dependencies, which would take minutes to install.
    # A path in a .pth file is not searched for more of them, so the editable install stays out.
    venv.create(home)
    python = home / "bin" / "python"
    run(
        sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel, cwd=tmp_path
    )
    (site_packages,) = home.glob("lib/*/site-packages")
    (site_packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    found = run(python, "-c", "import zwijn_agents; print(zwijn_agents.__file__)", cwd=tmp_path)
    assert Path(found.strip()).is_relative_to(home)

    zwijn = home / "bin" / "zwijn"
    run(zwijn, "train", "--players=2", "--steps=4000", "--games=64", "--out=run", cwd=tmp_path)
    printed = run(zwijn, "evaluate", "run", "--players=2", "--matches=20", "--json", cwd=tmp_path)
    assert [agent["name"] for agent in json.loads(printed)["agents"]] == ["run", "greedy"]

    command = [zwijn, "serve", "run", "--port=0", "--no-browser"]
    with subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT, stdout=subprocess.PIPE) as server:
        try:
            page = urlopen(server.stdout.readline().decode().strip()).read().decode()
        finally:
            server.terminate()
    assert '"zwijn/play.js"' in page
