"""The RLlib example pays each seat its own rewards, learns, and keeps to this machine."""

import importlib.util
import ipaddress
import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from zwijn_env import layout

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "rllib_ppo.py")

# Not importorskip: the example must be the first to import Ray, which reads its settings then.
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        importlib.util.find_spec("ray") is None,
        reason="RLlib pins an older Gymnasium; `make test-rllib` runs this in its own environment",
    ),
]


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))  # Ray leaves files there
        yield SimpleNamespace(**runpy.run_path(EXAMPLE))


@pytest.fixture(scope="module")
def played(example):
    """The matches that two workers hand to the learner, twice over, and Ray's node."""
    example.start_ray(2)
    try:
        ppo = example.make_config(workers=2, seed=0).build_algo()
        sample = ppo.env_runner_group.foreach_env_runner
        rounds = [sample(lambda runner: runner.sample(), local_env_runner=False) for _ in range(2)]
        assert [len(by_worker) for by_worker in rounds] == [2, 2]
        node = example.ray._private.worker._global_node
        facts = SimpleNamespace(
            matches=[match for by_worker in rounds for some in by_worker for match in some],
            address=node.node_ip_address,
            processes=set(node.all_processes),
        )
        ppo.stop()
    finally:
        example.ray.shutdown()
    return facts


def test_each_move_gets_what_its_seat_earned_until_its_next(played):
    earned_off_turn = 0
    for match in played.matches:
        assert match.is_terminated
        assert set(match.agent_episodes) == {"player_0", "player_1"}
        for seat in match.agent_episodes.values():
            seen, rewards = seat.get_observations()["observation"], seat.get_rewards()
            own, other = layout.read(seen, "scores")[:, :2].T
            assert (own[0], own[-1]) == (0, seat.get_infos(-1)["score"])
            assert rewards == pytest.approx(np.diff(other - own) / 100)
            assert (seat.module_id, seat.is_terminated) == ("shared", True)
            # Who draws does not go out, so the other seat ended that round.
            earned_off_turn += np.count_nonzero(rewards[seat.get_actions() == 0])
        assert sum(map(len, match.agent_episodes.values())) == len(match)
    assert earned_off_turn >= len(played.matches)


def test_no_two_matches_have_one_deal(played):
    firsts = [match.agent_episodes["player_0"].get_observations(0) for match in played.matches]
    hands = {layout.read(first["observation"], "hand").tobytes() for first in firsts}
    assert len(hands) == len(firsts) >= 4


def test_ray_keeps_to_the_loopback_and_starts_no_dashboard(played):
    assert ipaddress.ip_address(played.address).is_loopback
    assert "raylet" in played.processes
    assert "dashboard" not in played.processes


def test_a_short_training_beats_random(example, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [EXAMPLE, "--steps=6000", "--matches=400"])
    example.main()
    printed = capsys.readouterr().out
    assert float(re.search(r"^RLlibAgent +([\d.]+)%", printed, re.MULTILINE)[1]) > 72
