"""Two ranks under torchrun, on the loopback interface."""

import json
import os
import socket
import subprocess
import sys

import pytest

from zwijn_agents import load_agent

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface"),
]

# The train command, which also notes each rank's weights and deals after every update.
RANK = """
import hashlib, json, os, pathlib, signal, sys
from zwijn_agents._cli.main import main
from zwijn_agents._training.ppo import SelfPlay

rank, fatal_update, update, notes = os.environ["RANK"], int(sys.argv[1]), SelfPlay.update, []

def noted_update(algorithm):
    if rank == "1" and len(notes) + 1 == fatal_update:
        os.kill(os.getpid(), signal.SIGKILL)
    measures = update(algorithm)
    weights = b"".join(tensor.numpy().tobytes() for tensor in algorithm.get_tensors().values())
    (positions,) = algorithm.get_rank_state()["positions"]
    deals = [position["generator"][:16] for position in positions]
    notes.append({"weights": hashlib.sha256(weights).hexdigest(), "deals": deals})
    return measures

SelfPlay.update = noted_update
# A rank has to end by itself, as it must when the dead one was on another host.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
try:
    sys.exit(main(["train", "--out=run", *sys.argv[2:]]))
finally:
    pathlib.Path(f"rank{rank}.json").write_text(json.dumps(notes))
"""


def torchrun(folder, flags, fatal_update=0):
    """The job's exit status and output."""
    (folder / "rank.py").write_text(RANK)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}"]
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


def test_the_ranks_agree_on_weights_and_differ_in_deals(tiny_flags, tmp_path):
    status, err = torchrun(tmp_path, tiny_flags)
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
    status, err = torchrun(tmp_path, [*tiny_flags, "--save-seconds=0"], fatal_update=2)
    assert status != 0
    assert (tmp_path / "rank0.json").exists(), f"torchrun had to kill the other rank\n{err}"
    summary = json.loads((tmp_path / "run" / "run.json").read_text())
    assert (summary["finished"], summary["steps"]) == (False, 1024)
    load_agent(tmp_path / "run")
