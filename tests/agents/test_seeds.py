"""Several seeds in one command: the same runs as one by one, and none lost."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from zwijn_agents import TrainSettings, load_agent, resume, train, train_seeds
from zwijn_agents._runs.seeds import read_seeds, runs_in
from zwijn_agents._storage.runs import read_metrics
from zwijn_env import InputError

FORMATS = Path(__file__).parent.parent / "data" / "formats"


def here(metrics):
    """With a callback, the runs stay in this process, which saves their start-up."""


def steps_of(folder):
    return {
        n: json.loads((run / "run.json").read_text())["steps"] for n, run in runs_in(folder).items()
    }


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
@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_a_signal_saves_every_run_and_a_resume_finishes_them(tmp_path, tiny, tiny_flags, weights):
    folder, steps = tmp_path / "runs", 51_200
    flags = *tiny_flags, f"--steps={steps}", "--seeds=0-2", f"--out={folder}"
    command = [sys.executable, "-m", "zwijn_agents", "train", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        while job.poll() is None and not read_metrics(folder / "seed-0"):
            time.sleep(0.02)
        job.terminate()
        assert f"--resume {folder}" in job.communicate()[1]
    assert job.returncode == 128 + signal.SIGTERM
    assert 0 < json.loads((folder / "seed-0" / "run.json").read_text())["steps"] < steps
    resume(folder, callback=here)
    assert steps_of(folder) == dict.fromkeys(range(3), steps)
    assert weights(folder / "seed-0") == weights(train(tiny(steps=steps, out=tmp_path / "alone")))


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
def test_a_network_that_only_this_process_has_trains_here(tmp_path, tiny):
    import torch

    from zwijn_agents.networks import Policy

    class Local(Policy):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(260, 276)

        def forward(self, inputs):
            return self.layer(inputs.observation)

    folder = train_seeds(tiny(policy=Local, out=tmp_path / "runs"), range(2))
    assert steps_of(folder) == {0: 2048, 1: 2048}


@pytest.mark.slow
def test_the_advice_at_the_end_imports_the_runs_own_network(zwijn, tiny_flags):
    Path("seeded_net.py").write_text(
        "import torch\nfrom zwijn_agents.networks import Policy\n"
        "class Net(Policy):\n"
        " def __init__(s): super().__init__(); s.layer = torch.nn.Linear(260, 276)\n"
        " def forward(s, inputs): return s.layer(inputs.observation)\n"
    )
    outcome = zwijn("train", *tiny_flags, "--seeds=0", "--policy=seeded_net:Net", "--out=runs")
    assert outcome.err.endswith("zwijn compare runs --import=seeded_net\n")
    assert zwijn("train", "--resume=runs").err.endswith("zwijn compare runs --import=seeded_net\n")


@pytest.mark.slow
def test_after_a_mistake_the_folder_is_still_free(zwijn, tiny_flags):
    outcome = zwijn("train", *tiny_flags, "--seeds=0-3", "--policy=absent:Net", "--out=runs")
    assert (outcome.status, outcome.err.count("error")) == (2, 1)
    assert "absent" in outcome.err
    assert {path.name for path in Path().glob("runs/*")} <= {".lock"}


def test_flags_that_do_not_go_together_are_refused(zwijn):
    assert "not both" in zwijn("train", "--seed=1", "--seeds=0-1").err
    assert "no folder of seeds" in zwijn("train", "--resume", FORMATS / "run-1", "--seeds=0-1").err


@pytest.fixture
def stored(tmp_path):
    folder = shutil.copytree(FORMATS / "run-1", tmp_path / "runs" / "seed-0").parent
    shutil.copy(FORMATS / "seeds-1.json", folder / "seeds.json")
    return folder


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
