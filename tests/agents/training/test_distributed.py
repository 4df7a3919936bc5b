"""Two ranks, on the loopback interface."""

import json
import os
import socket
import subprocess
import sys

import pytest

import forked
from zwijn_agents import load_agent, resume, train
from zwijn_agents._storage.runs import load_trainer_state, read_metrics

pytestmark = pytest.mark.slow
# The train command, which also notes each rank's weights and deals after every update.
RANK = """
import hashlib, json, os, pathlib, signal, sys
from zwijn_agents._cli.main import main
from zwijn_agents.training._self_play import SelfPlay

rank, fatal_update, update, notes = os.environ["RANK"], int(sys.argv[1]), SelfPlay.update, []

def noted_update(algorithm, *arguments):
    if rank == "1" and len(notes) + 1 == fatal_update:
        os.kill(os.getpid(), signal.SIGKILL)
    measures = update(algorithm, *arguments)
    weights = b"".join(tensor.tobytes() for tensor in algorithm.get_tensors().values())
    (positions,) = algorithm.get_rank_state()["positions"]
    deals = [position["generator"][:16] for position in positions]
    notes.append({"weights": hashlib.sha256(weights).hexdigest(), "deals": deals})
    return measures

SelfPlay.update = noted_update
# A rank has to end by itself, as it must when the dead one was on another host.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
try:
    sys.exit(main(["train", *sys.argv[2:]]))
finally:
    pathlib.Path(f"rank{rank}.json").write_text(json.dumps(notes))
"""
# Only rank 1 ever uses `extra`, and each rank's batch normalisation sees other games.
UNEVEN = """
import os, torch
from zwijn_agents.networks import Policy

class Uneven(Policy):
    memory_size = 4
    def __init__(self):
        super().__init__()
        self.first, self.norm = torch.nn.Linear(260, 4), torch.nn.BatchNorm1d(4)
        self.extra, self.head = torch.nn.Linear(4, 4), torch.nn.Linear(4, 276)
    def forward(self, inputs, memory):
        memory = self.norm(self.first(inputs.observation) + memory)
        memory = torch.dropout(memory, 0.1, self.training)
        return self.head(self.extra(memory) if os.environ.get("RANK") == "1" else memory), memory
"""
STOPPED_BY_CALLBACK = """
import os, pathlib, sys
from zwijn_agents import TrainSettings, train

def stop(metrics):
    pathlib.Path(f"called-on-{os.environ['RANK']}").touch()
    return metrics["steps"] < 512

size = dict(players=2, games=16, rollout_steps=8, steps=1024, check_matches=0)
settings = TrainSettings(policy="uneven:Uneven", out=sys.argv[2], **size)
train(settings, callback=stop if sys.argv[2] == "stopped" else None)
"""
# Rank 0 keeps the other waiting for longer than a gradient may take, and notes what each gathers.
SLOW_RANK_0 = """
import datetime, os, pathlib, time
from zwijn_agents import TrainSettings, train
from zwijn_agents.training import _machine as distributed

distributed._TIMEOUT = datetime.timedelta(seconds=5)
gather, sizes = distributed.ProcessGroup.gather, set()

def noted(group, value):
    sizes.add(len(values := gather(group, value)))
    return values

distributed.ProcessGroup.gather = noted
settings = TrainSettings(players=2, games=4, rollout_steps=2, steps=32, check_matches=0)
folder = train(settings, callback=lambda metrics: time.sleep(6 * (metrics["steps"] == 16)))
pathlib.Path(f"rank{os.environ['RANK']}").write_text(f"{sizes} {folder}")
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def two_ranks(folder, flags, fatal_update=0, script=RANK):
    """As torchrun starts them, but sooner. Return the first bad exit status, and all output."""
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "GLOO_SOCKET_IFNAME": "lo"}
    ranks = [
        forked.Program(
            script, fatal_update, *flags, cwd=folder, RANK=rank, WORLD_SIZE="2", **shared
        )
        for rank in "01"
    ]
    with ranks[1]:
        (first, said), (second, more) = (rank.finish() for rank in ranks)
    return first or second, said + more


def torchrun(folder, flags, fatal_update, script, options):
    """The job's exit status and output."""
    (folder / "rank.py").write_text(script)
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *options]
    command += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    command += ["rank.py", str(fatal_update), *flags]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    with subprocess.Popen(
        command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True
    ) as job:
        try:
            _, err = job.communicate(timeout=600)
        finally:
            job.terminate()  # torchrun then ends its ranks
    return job.returncode, err


def rank_states(folder):
    return load_trainer_state(folder).ranks


def deals(state):
    return {position["generator"][:16] for position in state["positions"][0]}


def test_the_ranks_agree_on_weights_and_differ_in_deals(tiny_flags, tmp_path):
    status, err = two_ranks(tmp_path, [*tiny_flags, "--out=run"])
    assert status == 0, err
    ranks = [json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in (0, 1)]
    first, second = ([note["weights"] for note in notes] for notes in ranks)
    assert first == second
    assert len(set(first)) == 2  # the ranks share the budget of steps
    first, second = ({deal for note in notes for deal in note["deals"]} for notes in ranks)
    assert min(len(first), len(second)) >= 64
    assert not first & second
    assert json.loads((tmp_path / "run" / "run.json").read_text())["steps"] == 2048
    assert err.count("are saved in") == 1
    load_agent(tmp_path / "run")


def test_the_death_of_a_rank_ends_the_job(tiny_flags, tmp_path):
    status, err = two_ranks(
        tmp_path, [*tiny_flags, "--out=run", "--save-seconds=0"], fatal_update=2
    )
    assert status != 0
    assert (tmp_path / "rank0.json").exists(), f"the other rank did not end by itself\n{err}"
    summary = json.loads((tmp_path / "run" / "run.json").read_text())
    assert (summary["finished"], summary["steps"]) == (False, 1024)
    load_agent(tmp_path / "run")


def test_a_users_network_is_stopped_by_a_callback_and_resumes_exactly(weights, tmp_path):
    (tmp_path / "uneven.py").write_text(UNEVEN)
    for name in ("whole", "stopped"):
        status, err = two_ranks(tmp_path, [name], script=STOPPED_BY_CALLBACK)
        assert status == 0, err
    assert [path.name for path in tmp_path.glob("called-on-*")] == ["called-on-0"]
    assert json.loads((tmp_path / "stopped" / "run.json").read_text())["steps"] == 512
    status, err = two_ranks(tmp_path, ["--resume=stopped"])
    assert status == 0, err
    assert weights(tmp_path / "stopped") == weights(tmp_path / "whole")
    ranks = [json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in (0, 1)]
    assert ranks[0][-1]["weights"] == ranks[1][-1]["weights"]


def test_a_run_goes_on_with_more_ranks_and_with_fewer(tiny, tmp_path):
    folder = train(tiny(out=tmp_path / "run", steps=512))
    before = rank_states(folder)
    status, err = two_ranks(tmp_path, ["--resume=run", "--steps=1536"])
    assert status == 0, err
    first, second = (deals(state) for state in rank_states(folder))
    assert first == deals(before[0])
    assert not first & second
    resume(folder, steps=2048)
    assert [deals(state) for state in rank_states(folder)] == [first]
    assert [row["steps"] for row in read_metrics(folder)] == [512, 1536, 2048]


def test_the_ranks_wait_for_rank_0_which_alone_gathers(run, tmp_path):
    status, err = two_ranks(tmp_path, [], script=SLOW_RANK_0)
    assert status == 0, err
    (folder,) = (path.relative_to(tmp_path) for path in (tmp_path / "runs").iterdir())
    found = [(tmp_path / f"rank{rank}").read_text() for rank in (0, 1)]
    assert found == [f"{{2}} {folder}", f"{{0}} {folder}"]


def test_a_job_that_torchrun_restarts_resumes(tiny_flags, tmp_path):
    script = RANK.replace('rank == "1"', 'os.environ["TORCHELASTIC_RESTART_COUNT"] + rank == "01"')
    flags = [*tiny_flags, "--out=run", "--save-seconds=0"]
    status, err = torchrun(tmp_path, flags, 2, script, ["--max-restarts=1"])
    assert status == 0, err
    assert len(json.loads((tmp_path / "rank1.json").read_text())) == 1  # the update that was left
    assert [row["steps"] for row in read_metrics(tmp_path / "run")] == [1024, 2048]


def test_a_restart_does_not_take_over_another_run(run, tiny, monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RESTART_COUNT", "1")
    with pytest.raises(ValueError, match="already exists"):
        train(tiny(out=run, seed=5))
