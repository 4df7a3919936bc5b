"""Where the settings' own defaults give way. Those suit a built-in scorer that starts afresh."""

from collections.abc import Callable, Mapping
from math import inf
from typing import Any, NamedTuple

from zwijn_agents._storage.checkpoints import (
    MATCH_CRITIC,
    MOVE_SCORER,
    PERCEPTRON,
    RAW_CRITIC,
    RECURRENT,
    ROUND_CRITIC,
    SCORERS,
)

_WIDE, _SHORT = 128, 20
_FEW_SECONDS, _FEW_STEPS = 20, 1_000_000

# Papers cite this control, and runs from before the presets are read with it. So it never changes.
PLAIN: Mapping[str, Any] = {
    "policy": MOVE_SCORER,
    "situation_layers": (64,),
    "move_layers": (64,),
    "critic": ROUND_CRITIC,
    "critic_layers": (128, 64),
    "games": 1024,
    "rollout_steps": 32,
    "advantages": "gae",
    "optimiser": "adam",
    "learning_rate": 5e-3,
    "weight_decay": 0.0,
    "gae_lambda": 0.8,
    "entropy": 0.08,
    "final_entropy": 0.01,
    "magnet": 0.0,
    "prune": 0.0,
}


class Case(NamedTuple):
    """When it `applies`, these are the defaults. A later case overrules an earlier one."""

    label: str
    applies: Callable[[Any], object]  # to a run's `TrainSettings`
    defaults: Mapping[str, Any]


def _is_brief(run: Any) -> bool:
    return (run.minutes or inf) <= _FEW_SECONDS / 60 or (run.steps or inf) <= _FEW_STEPS


CASES = (
    Case(
        f"a budget of at most {_FEW_SECONDS} seconds or {_FEW_STEPS:,} steps, without init",
        lambda run: _is_brief(run) and not run.init,
        {"preset": "brief"},
    ),
    # Early on, progress goes by the number of updates more than by their size.
    Case(
        "preset brief",
        lambda run: run.preset == "brief",
        {"games": 1024, "rollout_steps": 4, "learning_rate": 0.02},
    ),
    Case(
        "a reward other than the win",
        lambda run: not run._aims_at_the_match,
        {"critic": ROUND_CRITIC},
    ),
    Case(
        "a critic other than match",
        lambda run: run.critic != MATCH_CRITIC,
        {"critic_layers": (128, 64)},
    ),
    # Such a game is learned in seconds, and the rest of the run goes to finding its equilibrium.
    # The turn matters there, and only the raw critic reads it.
    Case(
        f"a match of at most {_SHORT} turns",
        lambda run: run.rounds * run.max_turns <= _SHORT,
        {
            "critic": RAW_CRITIC,
            "critic_layers": (64, 64),
            "rollout_steps": 4,
            "learning_rate": 0.03,  # with a third of this, half of the seeds stall
            "weight_decay": 0.0,
            "entropy": 0.3,
            "final_entropy": 0.0,
            "magnet": 1.0,
            "prune": 0.0,
        },
    ),
    Case(
        f"a scorer's layer of over {_WIDE} units",
        lambda run: max(*run.situation_layers, *run.move_layers) > _WIDE,
        {"learning_rate": 3e-3},
    ),
    Case(
        "a policy other than the two scorers",
        lambda run: run.policy not in SCORERS,
        {
            "games": 1024,
            "rollout_steps": 32,
            "learning_rate": 3e-3,
            "weight_decay": 0.0,
            "prune": 0.0,
        },
    ),
    Case(
        "init",
        lambda run: run.init,
        {"learning_rate": 3e-3, "weight_decay": 0.0, "entropy": 0.05, "final_entropy": 0.005},
    ),
    Case(
        "preset plain, or algo sb3", lambda run: run.preset == "plain" or run.algo == "sb3", PLAIN
    ),
    Case(
        "preset plain, for perceptron and recurrent",
        lambda run: run.preset == "plain" and run.policy in (PERCEPTRON, RECURRENT),
        {"epochs": 3, "learning_rate": 8e-4, "entropy": 0.12},
    ),
    Case(
        "algo sb3",
        lambda run: run.algo == "sb3",
        {
            "preset": "plain",
            "reward": "points",
            "games": 256,
            "learning_rate": 3e-3,
            "gae_lambda": 0.6,
            "entropy": 0.02,
            "final_entropy": 0.005,
        },
    ),
)
