"""The rules of each game of a run: its `variants`, in turn, and random ones."""

import contextlib
import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from zwijn_agents._common.seeds import Purpose, derive_seed
from zwijn_agents.training._settings import RANDOM, TrainSettings
from zwijn_env import CARDS, GameConfig, InputError
from zwijn_env._internal import MAX_COPIES, MAX_DUNG, MAX_HAND_SIZE, NUM_VALUES

_CHANGED = 0.3  # the probability that a random game changes a rule, its pigs, or a special card


def games_by_table(settings: TrainSettings, rank: int) -> list[list[GameConfig]]:
    """They follow from the seed, so a resumed run has the same."""
    generator = np.random.default_rng(derive_seed(settings.seed, Purpose.RULES, rank))
    tables = []
    for table, count in zip(settings.tables, settings.games_by_table, strict=True):
        variants = itertools.islice(itertools.cycle(settings._variants_at(table)), count)
        tables.append([random_game(table, generator) if v == RANDOM else v for v in variants])
    return tables


def random_game(base: GameConfig, generator: np.random.Generator) -> GameConfig:
    def between(low: int, high: int) -> int:
        return int(generator.integers(low, high + 1))

    def some_of(changes: dict[Any, Any]) -> dict[Any, Any]:
        return {key: value for key, value in changes.items() if generator.random() < _CHANGED}

    while True:
        rules = {
            "rounds": between(1, 8),
            "hand_size": between(1, MAX_HAND_SIZE),
            "lucky_alone": "any" if base.lucky_alone == "match" else "match",
            "farmer_passes": not base.farmer_passes,
            "boar_pig": "any" if base.boar_pig == "match" else "match",
            "three_dung_score": between(-30, 45),
        }
        deck = dict(zip(CARDS, base.card_counts, strict=True))
        deck |= some_of({card: between(0, MAX_COPIES) for card in ("farmer", "boar", "lucky")})
        deck |= some_of({"dung": between(0, MAX_DUNG)})
        if generator.random() < _CHANGED:  # the pigs up to some value, about equally often
            highest, copies = between(3, NUM_VALUES), between(3, MAX_COPIES)
            for pig in range(1, NUM_VALUES + 1):
                deck[pig] = min(copies + between(-1, 1), MAX_COPIES) * (pig <= highest)
        with contextlib.suppress(InputError):  # such as too few pigs for these hands
            return replace(base, deck=deck, **some_of(rules))
