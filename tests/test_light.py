"""Without torch, all but training works. `make test-light` runs this where it is really absent."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

WITHOUT_TORCH = """
import sys
from importlib.machinery import PathFinder
find, absent = PathFinder.find_spec, ("torch", "tensorboard", "stable_baselines3", "sb3_contrib")
PathFinder.find_spec = lambda name, *a, **k: None if name in absent else find(name, *a, **k)
"""
COMMANDS = """
import contextlib, io, json
from zwijn_agents._cli.main import main
for line in sys.argv[1:]:
    with contextlib.redirect_stdout(out := io.StringIO()):
        with contextlib.redirect_stderr(err := io.StringIO()):
            status = main(line.split())
    print(json.dumps([status, out.getvalue(), err.getvalue()]))
"""
RUN = Path(__file__).parent / "data" / "formats" / "run-1"


def python(code, *arguments, cwd):
    command = [sys.executable, "-c", WITHOUT_TORCH + code, *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_built_in_agents_are_evaluated_and_reviewed(tmp_path):
    game = "--players=2 --rounds=1 --matches=4"
    commands = {
        f"evaluate champion search:4 {game} --record=m.jsonl": "win rate",
        f"tournament random expert {game} --heat-map=map.png": "Elo",
        f"compare expert {RUN} {game} --plot=plot.png": "difference",
        "hint --hand=3,5 --top=8 --others=2": "3 under 5",
        "review m.jsonl --html=review.html": "",
        "replay m.jsonl --gif=match.gif": "",
    }
    results = python(COMMANDS, *commands, cwd=tmp_path).splitlines()
    for (status, out, err), words in zip(map(json.loads, results), commands.values(), strict=True):
        assert (status, words in out) == (0, True), err
    made = {file.name for file in tmp_path.glob("[!.]*")}
    assert made == {"m.jsonl", "map.png", "plot.png", "review.html", "match.gif"}


def test_the_environments_and_the_server_work(tmp_path):
    code = """
import gymnasium, zwijn_agents._web.server
envs = gymnasium.make_vec("zwijn_agents:Zwijn-v0", 3, opponent="champion")
print(envs.step(envs.reset(seed=0)[1]["action_mask"].argmax(axis=1))[0].shape)
"""
    assert python(code, cwd=tmp_path) == "(3, 260)\n"


def test_training_says_what_to_install_and_makes_no_folder(tmp_path):
    commands = ["train", "train --seeds=0-1", f"train --resume={RUN}", "exploit greedy"]
    results = python(COMMANDS, *commands, "evaluate sb3:model.zip", cwd=tmp_path).splitlines()
    assert len(results) == 5
    for status, _, err in map(json.loads, results):
        assert status == 2
        assert "needs torch, which is not installed" in err
        assert "pip install torch tensorboard sb3-contrib" in err
    assert list(tmp_path.iterdir()) == []
