"""Several seeds in one command: the same runs as one by one, and none lost."""

import contextlib
import errno
import json
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

import forked
from zwijn_agents import TrainSettings, load_agent, resume, train, train_seeds
from zwijn_agents._storage.runs import read_metrics, read_seeds, runs_in
from zwijn_env import InputError

FORMATS = Path(__file__).parents[2] / "data" / "formats"


def here(metrics):
    """With a callback, the runs stay in this process, which saves their start-up."""


def steps_of(folder):
    return {
        n: json.loads((run / "run.json").read_text())["steps"] for n, run in runs_in(folder).items()
    }


@pytest.fixture
def stored(tmp_path):
    folder = shutil.copytree(FORMATS / "run-1", tmp_path / "runs" / "seed-0").parent
    shutil.copy(FORMATS / "seeds-1.json", folder / "seeds.json")
    return folder


@pytest.mark.parametrize(
    ("value", "seeds"),
    [
        ("0-4", [0, 1, 2, 3, 4]),
        ("7, 2 - 3", [2, 3, 7]),
        ("5", [5]),
        (range(2), [0, 1]),
        ([9, 4], [4, 9]),
    ],
)
def test_seeds_are_read_from_text_or_a_list(value, seeds):
    assert read_seeds(value) == seeds


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("4-0", "starts with the lower"),
        ("0-2,1", "each once"),
        ([], "one or more"),
        (5, r"as range\(5\)"),
        ("0-99999999999", "at most 1000"),
        ("a", "seed"),
    ],
)
def test_bad_seeds_are_refused_with_the_cause(value, cause):
    with pytest.raises(InputError, match=cause):
        read_seeds(value)


@pytest.mark.slow
def test_side_by_side_runs_are_those_of_each_seed_alone(zwijn, tiny, tiny_flags, weights):
    outcome = zwijn("train", *tiny_flags, "--check-matches=4", "--seeds=3,5", "--out=both")
    assert outcome.status == 0
    assert "zwijn compare both" in outcome.err
    assert weights(Path("both/seed-5")) == weights(train(tiny(seed=5, out="alone")))
    assert weights(Path("both/seed-3")) != weights(Path("both/seed-5"))
    for run in runs_in(Path("both")).values():
        checked = [row["steps"] for row in read_metrics(run) if "win_rate" in row]
        assert checked == [512, 1024, 1536, 2048]


@pytest.mark.slow
def test_a_resume_takes_a_larger_budget_and_more_seeds(tmp_path, tiny, contents):
    folder = train_seeds(tiny(out=tmp_path / "runs"), [0, 1], callback=here)
    before = contents(folder / "seed-0")
    resume(folder, seeds="1-2", callback=here)
    assert contents(folder / "seed-0") == before
    assert TrainSettings.from_toml(folder / "seed-2" / "settings.toml").seed == 2
    resume(folder, steps=2560, callback=here)
    assert steps_of(folder) == {0: 2560, 1: 2560, 2: 2560}
    before = contents(folder)
    for change in ({"learning_rate": 0.1}, {"steps": 512}):
        with pytest.raises(InputError, match=r"keeps its learning_rate|already had"):
            resume(folder, **change)
    assert contents(folder) == before


@pytest.mark.slow
def test_the_advice_at_the_end_imports_the_runs_own_network(zwijn, tiny_flags):
    Path("seeded_net.py").write_text(NETWORK)
    outcome = zwijn("train", *tiny_flags, "--seeds=0", "--policy=seeded_net:Net", "--out=runs")
    assert outcome.err.endswith("zwijn compare runs --import=seeded_net\n")
    assert zwijn("train", "--resume=runs").err.endswith("zwijn compare runs --import=seeded_net\n")


@pytest.mark.slow
def test_after_a_mistake_the_folder_is_still_free(zwijn, tiny_flags):
    outcome = zwijn("train", *tiny_flags, "--seeds=0-3", "--policy=absent:Net", "--out=runs")
    assert (outcome.status, outcome.err.count("error")) == (2, 1)
    assert "absent" in outcome.err
    assert not Path("runs").exists()


def test_flags_that_do_not_go_together_are_refused(zwijn):
    assert "not both" in zwijn("train", "--seed=1", "--seeds=0-1").err
    assert "no folder of seeds" in zwijn("train", "--resume", FORMATS / "run-1", "--seeds=0-1").err


def test_a_format_1_folder_of_seeds_still_opens(stored):
    assert runs_in(stored) == {0: stored / "seed-0", 2: stored / "seed-2"}


def test_a_folder_of_seeds_is_no_agent_and_is_never_overwritten(stored, tiny):
    with pytest.raises(InputError, match=r"seed-0.*zwijn compare"):
        load_agent(stored)
    with pytest.raises(InputError, match="--resume"):
        train_seeds(tiny(out=stored), [0])


@pytest.mark.parametrize(
    ("text", "cause"), [("[", "damaged"), ('{"format": 2, "seeds": [0]}', "has format 2")]
)
def test_a_list_of_seeds_that_cannot_be_read_is_named(stored, text, cause):
    (stored / "seeds.json").write_text(text)
    with pytest.raises(InputError, match=rf"seeds\.json.*{cause}"):
        resume(stored)


NETWORK = """
import torch
from zwijn_agents.networks import Policy

class Net(Policy):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(260, 276)

    def forward(self, inputs):
        return self.layer(inputs.observation)
"""
CRITIC = """
import torch
from nets import helper
from zwijn_agents.networks import Critic

class Mine(Critic):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(350, helper.WIDTH)

    def forward(self, inputs):
        return self.layer(inputs.state)
"""
# It notes each process that imports it.
PATCH = """
import os, pathlib
pathlib.Path(f"patched-{os.getpid()}").touch()
"""
BY_PATH = """
import importlib.util, pathlib, sys
import patch
from zwijn_agents import TrainSettings, train_seeds

spec = importlib.util.spec_from_file_location("by_path", "nets/mine.py")
sys.modules["by_path"] = module = importlib.util.module_from_spec(spec)
spec.loader.exec_module(module)
pathlib.Path("nets/mine.py").write_text("raise SystemExit('edited')")
import nets.critic
pathlib.Path("nets/helper.py").write_text("WIDTH = 1")

class Opponent:
    def __init__(self, config, seed): pass
    def act_batch(self, observations, masks): return masks.argmax(axis=1)

sys.modules["__main__"].Opponent = Opponent
small = dict(players=2, games=64, rollout_steps=8, steps=1024, check_matches=0, out="runs")
small["critic"] = "nets.critic:Mine"
train_seeds(TrainSettings(policy=module.Net, opponent="__main__:Opponent", **small), "0-2")
"""
two_cores = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="forks, and needs workers"
)


@pytest.mark.slow
@two_cores
def test_workers_get_the_code_that_their_parent_had(tmp_path):
    (tmp_path / "nets").mkdir()
    (tmp_path / "nets" / "mine.py").write_text(NETWORK)
    (tmp_path / "nets" / "critic.py").write_text(CRITIC)
    (tmp_path / "nets" / "helper.py").write_text("WIDTH = 6")
    (tmp_path / "patch.py").write_text(PATCH)
    status, said = forked.Program(BY_PATH, cwd=tmp_path).finish()
    assert (status, "Traceback" in said, "Warning" in said) == (0, False, False), said
    assert steps_of(tmp_path / "runs") == dict.fromkeys(range(3), 1024)
    assert len(list(tmp_path.glob("patched-*"))) > 1


@pytest.mark.slow
@two_cores
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_workers_save_and_end_with_their_parent(name, tmp_path, tiny, tiny_flags, weights):
    """Ctrl-C goes to all processes of a job, and a kill to the parent alone."""
    folder, steps = tmp_path / "runs", 51_200
    (tmp_path / "nets").mkdir()
    (tmp_path / "nets" / "patch.py").write_text(PATCH)
    flags = *tiny_flags, f"--steps={steps}", "--seeds=0-2", "--out=runs", "--import=nets.patch"
    with forked.Program(forked.ZWIJN, "train", *flags, cwd=tmp_path) as job:
        job.wait_for_rows(folder / "seed-0")
        (os.killpg if name == "SIGINT" else os.kill)(job.process.pid, signal.Signals[name])
        status, said = job.finish()
    processes = [Path("/proc", file.name[8:], "cmdline") for file in tmp_path.glob("patched-*")]
    assert len(processes) > 1
    for file in processes:
        with contextlib.suppress(OSError):
            while file.read_bytes():  # empty once it has ended
                time.sleep(0.05)
    saved = json.loads((folder / "seed-0" / "run.json").read_text())["steps"]
    assert 0 < saved == read_metrics(folder / "seed-0")[-1]["steps"] < steps
    if name == "SIGINT":
        assert (status, "--resume runs" in said, "Traceback" in said) == (130, True, False), said
        resume(folder, callback=here)
        assert steps_of(folder) == dict.fromkeys(range(3), steps)
        assert weights(folder / "seed-0") == weights(train(tiny(steps=steps, out=tmp_path / "one")))


@pytest.mark.slow
@pytest.mark.parametrize("files_that_fit", [0, 1, 2])
def test_after_a_full_disk_the_same_command_works(files_that_fit, tiny, tmp_path, monkeypatch):
    settings, written = tiny(out=tmp_path / "runs", steps=1), []

    def sync_on_full_disk(descriptor):
        written.append(descriptor)
        if len(written) > files_that_fit:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync_on_full_disk)
        with pytest.raises(OSError, match="No space"):
            train_seeds(settings, "0-1", callback=here)
    assert steps_of(train_seeds(settings, "0-1", callback=here)) == {0: 512, 1: 512}


@pytest.mark.slow
def test_a_seed_that_is_added_later_meets_the_same_weights(run, tiny, weights, tmp_path):
    other = shutil.copytree(run, tmp_path / "other")
    alone = train(tiny(init=other, opponent=other, seed=1, out=tmp_path / "alone"))
    folder = train_seeds(tiny(init=other, opponent=other, out=tmp_path / "runs"), [0])
    shutil.rmtree(other)
    assert weights(resume(folder, seeds=[1]) / "seed-1") == weights(alone)


@pytest.mark.slow
def test_a_cluster_trains_the_same_weights(tiny, weights, dask, tmp_path):
    folder = train_seeds(tiny(out=tmp_path / "seeds"), [0, 1], executor=dask)
    alone = train(tiny(out=tmp_path / "alone", seed=1, threads=1))
    assert weights(folder / "seed-1") == weights(alone) != weights(folder / "seed-0")
