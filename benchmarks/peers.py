"""Other libraries' card games, in random legal play, with observation and mask at every step."""

import random
from typing import Any

import jax
import jax.numpy as jnp
import pgx
import pyspiel
import rlcard
from pgx.experimental import auto_reset

from timing import Burst, timed

_GAMES_A_BURST = 10


def open_spiel() -> Burst:
    """Crazy eights for four. Chance moves, such as the deal, take time and are no steps."""
    game = pyspiel.load_game("crazy_eights", {"players": 4})

    def play() -> int:
        steps = 0
        for _ in range(_GAMES_A_BURST):
            state = game.new_initial_state()
            while not state.is_terminal():
                if state.is_chance_node():
                    actions, chances = zip(*state.chance_outcomes(), strict=True)
                    state.apply_action(random.choices(actions, chances)[0])
                else:
                    state.observation_tensor()
                    state.legal_actions_mask()
                    state.apply_action(random.choice(state.legal_actions()))
                    steps += 1
        return steps

    return timed(play)


def rlcard_uno() -> Burst:
    env = rlcard.make("uno", {"seed": 0})

    def play() -> int:
        steps = 0
        for _ in range(_GAMES_A_BURST):
            state, _ = env.reset()
            while not env.is_over():
                state, _ = env.step(random.choice(list(state["legal_actions"])))
                steps += 1
        return steps

    return timed(play)


def pgx_batch(name: Any, games: int) -> Burst:
    """One compiled call a step, which also chooses the moves and restarts finished games."""
    env = pgx.make(name)
    advance = jax.vmap(auto_reset(env.step, env.init))

    def choose_and_step(state: Any, key: Any) -> tuple[Any, Any]:
        key, choice_key, step_key = jax.random.split(key, 3)
        actions = jax.random.categorical(choice_key, jnp.log(state.legal_action_mask))
        return advance(state, actions, jax.random.split(step_key, games)), key

    step = jax.jit(choose_and_step)
    key = jax.random.PRNGKey(0)
    state = jax.jit(jax.vmap(env.init))(jax.random.split(key, games))

    def play() -> int:
        nonlocal state, key
        for _ in range(10):
            state, key = step(state, key)
            state.observation.block_until_ready()
        return 10 * games

    return timed(play)
