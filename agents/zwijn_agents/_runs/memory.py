"""Refusing a run that cannot fit in memory, before any is taken."""

import os
from collections.abc import Sequence
from itertools import pairwise

from zwijn_agents._storage.checkpoints import SCORERS
from zwijn_agents.features._critic import critic_input_size
from zwijn_agents.features._policy import SITUATION_SIZE
from zwijn_agents.training._settings import BASELINES, TrainSettings
from zwijn_env._internal import check_memory
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE

# Rounded down from measurements, so that a run that fits is not refused.
_BYTES_PER_GAME, _BYTES_PER_STEP = 8_000, 2_500
_LEGAL_MOVES = 3  # in a typical game's turn


def check_run_fits(settings: TrainSettings) -> None:
    """A user's own network is not counted, since its size is not known yet."""
    steps = settings.games * settings.rollout_steps
    rollout = settings.games * _BYTES_PER_GAME + steps * _BYTES_PER_STEP
    networks = _network_bytes(settings)
    cause = "games and rollout_steps" if rollout > networks else "layer widths and pool_size"
    ranks = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    check_memory(f"a run with these {cause}", ranks * (rollout + networks))


def _network_bytes(settings: TrainSettings) -> int:
    is_sb3, rows = settings.algo == "sb3", settings.games
    pool = settings.pool_size + 1 if is_sb3 or settings.pool_share else 0
    plain = [OBSERVATION_SIZE, *settings.layers, NUM_ACTIONS]
    if is_sb3:
        return _bytes_of(
            plain, min(settings.batch_size, rows * settings.rollout_steps), pool, False
        )
    parts = [([critic_input_size(max(settings.players)), *settings.critic_layers], rows, 0)]
    if settings.policy in SCORERS:
        parts.append(([SITUATION_SIZE, *settings.situation_layers], rows, pool))
        parts.append(
            ([settings.situation_layers[-1], *settings.move_layers], rows * _LEGAL_MOVES, pool)
        )
    elif settings.policy in BASELINES:
        parts.append((plain, rows, pool))
    if settings.policy == "recurrent":  # a GRU has six square matrices
        parts.append(([settings.layers[-1]] * 7, rows, pool))
    return sum(_bytes_of(*part, settings.optimiser == "soap") for part in parts)


def _bytes_of(widths: Sequence[int], rows: int, snapshots: int, soap: bool) -> int:
    weights = sum(inputs * outputs for inputs, outputs in pairwise(widths))
    saved = weights * (4 + snapshots)  # with their average, and the optimiser's two moments
    saved += soap * sum(2 * inputs**2 + 4 * outputs**2 for inputs, outputs in pairwise(widths))
    # Saving makes two copies. Then come the gradients, and a minibatch's activations.
    return 4 * (3 * saved + weights + rows * sum(widths))
