"""The game's options as OpenSpiel's parameters, and what OpenSpiel wants to know of a game."""

import re
from collections.abc import Mapping
from typing import Any

import pyspiel

from zwijn_env._checks import InputError, check_integer, shown
from zwijn_env._config import MAX_PLAYERS, MIN_PLAYERS, GameConfig, make_config
from zwijn_env.actions import NUM_ACTIONS

UNSEEDED = -1
_MAX_SEED = 2**31 - 1  # a parameter is a C++ int
_STANDARD_DECK = "standard"


def read_parameters(parameters: Mapping[str, Any]) -> tuple[GameConfig, int]:
    """The options, and the seed or `UNSEEDED`."""
    options = dict(parameters)
    seed = check_integer("seed", options.pop("seed", UNSEEDED), UNSEEDED, _MAX_SEED)
    options["deck"] = _read_deck(options.get("deck", _STANDARD_DECK))
    return make_config(None, options), seed


def write_parameters(config: GameConfig, seed: int) -> dict[str, Any]:
    """The deck is written without "," and "=", so that `load_game(str(game))` can read it."""
    options = config.to_dict()
    deck = ";".join(f"{card}:{count}" for card, count in options["deck"].items())
    return options | {"deck": deck or _STANDARD_DECK, "seed": seed}


def _read_deck(text: object) -> dict[str, int]:
    if text in (_STANDARD_DECK, ""):
        return {}
    entries = [re.fullmatch(r"\s*(\w+)\s*[:=]\s*(\d+)\s*", e) for e in re.split("[;,]", str(text))]
    counts = {entry[1]: int(entry[2]) for entry in entries if entry}
    if len(counts) < len(entries):
        raise InputError(f"deck must name each card once, as 'boar:0;10:6', not {shown(text)}")
    return counts


def game_type(reward: str = GameConfig.reward) -> Any:
    kinds = pyspiel.GameType
    return kinds(
        short_name="zwijntjeskermis",
        long_name="Zwijntjeskermis",
        dynamics=kinds.Dynamics.SEQUENTIAL,
        chance_mode=kinds.ChanceMode.SAMPLED_STOCHASTIC,
        information=kinds.Information.IMPERFECT_INFORMATION,
        utility=kinds.Utility.ZERO_SUM,
        reward_model=kinds.RewardModel.TERMINAL if reward == "win" else kinds.RewardModel.REWARDS,
        max_num_players=MAX_PLAYERS,
        min_num_players=MIN_PLAYERS,
        provides_information_state_string=True,  # search needs it as a key
        provides_information_state_tensor=False,  # that would promise perfect recall
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=write_parameters(GameConfig(), UNSEEDED),
    )


def game_info(config: GameConfig) -> Any:
    best = -config.forfeit_reward(rounds_scored=0)  # which no play can exceed
    moves_a_turn = 2 if config.grunt == "manual" else 1
    return pyspiel.GameInfo(
        num_distinct_actions=NUM_ACTIONS,
        max_chance_outcomes=1,
        num_players=config.num_players,
        min_utility=-1 / (config.num_players - 1) if config.reward == "win" else -best,
        max_utility=best,
        utility_sum=0.0,
        max_game_length=config.rounds * config.max_turns * moves_a_turn,
    )
