"""The game's options as OpenSpiel's parameters, and what OpenSpiel wants to know of a game."""

import re
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import pyspiel

from zwijn_env._checks import InputError, check_choice, check_integer, shown
from zwijn_env._config import (
    HOUSE_RULES,
    MAX_PLAYERS,
    MIN_PLAYERS,
    MINI_GAME,
    GameConfig,
    make_config,
)
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.openspiel._recall import has_tensor
from zwijn_env.openspiel._tree import FIRST_STARTER

UNSEEDED = -1
_MAX_SEED = 2**31 - 1  # a parameter is a C++ int
_STANDARD_DECK = "standard"
_NOT_GIVEN = 0  # OpenSpiel fills in every default


class Parameters(NamedTuple):
    config: GameConfig
    seed: int = UNSEEDED
    is_explicit: bool = False


def read_parameters(parameters: Mapping[str, Any]) -> Parameters:
    options = dict(parameters)
    seed = check_integer("seed", options.pop("seed", UNSEEDED), UNSEEDED, _MAX_SEED)
    check_choice("chance", chance := options.pop("chance", "sampled"), ("sampled", "explicit"))
    if chance == "explicit" and seed != UNSEEDED:
        warnings.warn(
            "under explicit chance the caller samples, so seed does nothing", stacklevel=3
        )
    if players := options.pop("players", _NOT_GIVEN):
        if options.get("num_players", players) not in (players, GameConfig.num_players):
            raise InputError("players is another name for num_players; give one of them")
        options["num_players"] = players
    options["deck"] = _read_deck(options.get("deck", _STANDARD_DECK))
    return Parameters(make_config(None, options), seed, chance == "explicit")


def write_parameters(parameters: Parameters) -> dict[str, Any]:
    """The deck is written without "," and "=", so that `load_game(str(game))` can read it."""
    options = parameters.config.to_dict()
    deck = ";".join(f"{card}:{count}" for card, count in options["deck"].items())
    options |= {"deck": deck or _STANDARD_DECK, "seed": parameters.seed}
    return options | {"chance": "explicit"} if parameters.is_explicit else options


def _defaults() -> dict[str, Any]:
    house_rules = {name: getattr(GameConfig, name) for name in HOUSE_RULES}
    others = {"chance": "sampled", "players": _NOT_GIVEN}
    return write_parameters(Parameters(GameConfig())) | house_rules | others


def _read_deck(text: object) -> dict[str, int]:
    if text in (_STANDARD_DECK, ""):
        return {}
    entries = [re.fullmatch(r"\s*(\w+)\s*[:=]\s*(\d+)\s*", e) for e in re.split("[;,]", str(text))]
    counts = {entry[1]: int(entry[2]) for entry in entries if entry}
    if len(counts) < len(entries):
        raise InputError(f"deck must name each card once, as 'boar:0;10:6', not {shown(text)}")
    return counts


MINI = Parameters(MINI_GAME, is_explicit=True)


def game_type(parameters: Parameters, is_mini: bool = False) -> Any:
    kinds, (config, _, is_explicit) = pyspiel.GameType, parameters
    modes, is_win = kinds.ChanceMode, config.reward == "win"
    return kinds(
        short_name="zwijntjeskermis_mini" if is_mini else "zwijntjeskermis",
        long_name="Zwijntjeskermis, the mini game" if is_mini else "Zwijntjeskermis",
        dynamics=kinds.Dynamics.SEQUENTIAL,
        chance_mode=modes.EXPLICIT_STOCHASTIC if is_explicit else modes.SAMPLED_STOCHASTIC,
        information=kinds.Information.IMPERFECT_INFORMATION,
        utility=kinds.Utility.ZERO_SUM,
        reward_model=kinds.RewardModel.TERMINAL if is_win else kinds.RewardModel.REWARDS,
        max_num_players=config.num_players if is_mini else MAX_PLAYERS,
        min_num_players=MIN_PLAYERS,
        provides_information_state_string=True,  # search needs it as a key
        provides_information_state_tensor=is_explicit and has_tensor(config),
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification={} if is_mini else _defaults(),
    )


def game_info(parameters: Parameters) -> Any:
    config = parameters.config
    best = -config.forfeit_reward(rounds_scored=0)  # which no play can exceed
    moves_a_turn = 2 if config.grunt == "manual" else 1
    return pyspiel.GameInfo(
        num_distinct_actions=NUM_ACTIONS,
        max_chance_outcomes=FIRST_STARTER + config.num_players if parameters.is_explicit else 1,
        num_players=config.num_players,
        min_utility=-1 / (config.num_players - 1) if config.reward == "win" else -best,
        max_utility=best,
        utility_sum=0.0,
        max_game_length=config.rounds * config.max_turns * moves_a_turn,
    )
