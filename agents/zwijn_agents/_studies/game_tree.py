"""A small game's whole tree, as a game of OpenSpiel's own, on which its solvers are fast."""

import random
from typing import Any

import numpy as np

from zwijn_agents._console import ProgressBar
from zwijn_env import GameConfig, InputError
from zwijn_env._internal import Array

MOST_NODES = 3_000_000
_PROBES = 200


def _load_game(config: GameConfig) -> Any:
    try:
        from zwijn_env.openspiel import ZwijnGame
    except ModuleNotFoundError as error:
        if error.name != "pyspiel":
            raise
        raise InputError(
            "an exact exploitability needs OpenSpiel: pip install 'zwijntjeskermis[openspiel]'"
        ) from None
    return ZwijnGame.of(config, chance="explicit")


def _too_large() -> InputError:
    return InputError(
        f"the tree of this game has more than {MOST_NODES:,} nodes, which is too large to solve. "
        "Try --mini (in Python, MINI_GAME), or fewer rounds, turns and cards"
    )


def check_solvable(config: GameConfig) -> None:
    """By Knuth's estimate: on a random path, a node stands for all that could be in its place."""
    if config.num_players != 2:
        raise InputError(f"an exact exploitability is for 2 players, not {config.num_players}")
    game, generator, nodes = _load_game(config), random.Random(0), 0.0
    for _ in range(_PROBES):
        state, width = game.new_initial_state(), 1
        while not state.is_terminal():
            width *= len(actions := state.legal_actions())
            if (nodes := nodes + width / _PROBES) > MOST_NODES:
                raise _too_large()
            state.apply_action(generator.choice(actions))


class GameTree:
    """`game` is the tree in Gambit's format, where an action is a place among the legal ones.

    The lists and arrays have one entry for each information state. A seat's earlier turns come
    before its later ones, and `previous` has the index of the one before, or -1.
    """

    def __init__(self, config: GameConfig, progress: bool = False) -> None:
        source = _load_game(config)
        import pyspiel

        self.previous: list[int] = []
        self._numbers: list[tuple[int, int]] = []  # the seat, and the number among that seat's
        self._counts = [0, 0]
        self._seen: list[dict[str, Array]] = []
        self._indexes: dict[str, int] = {}
        self._lines = ['EFG 2 R "zwijntjeskermis" { "player_0" "player_1" } ""']
        with ProgressBar("the game's tree", 1, progress) as bar:
            self._add(source.new_initial_state(), (-1, -1), 1, bar)
        self.game = pyspiel.load_efg_game("\n".join(self._lines) + "\n")
        self.observations = np.array([seen["observation"] for seen in self._seen])
        self.masks = np.array([seen["action_mask"] for seen in self._seen])
        del self._lines, self._seen, self._indexes

    def exploitability(self, probs: Array) -> float:
        """Of a policy with these [information states, 276] probabilities."""
        import pyspiel

        table = {}
        for (player, number), row, mask in zip(self._numbers, probs, self.masks, strict=True):
            legal = row[mask != 0].astype(np.float64)
            table[f"{player}-{player}-{number}-"] = list(enumerate(legal / legal.sum()))
        return float(pyspiel.exploitability(self.game, table))

    def _add(self, state: Any, latest: tuple[int, int], share: float, bar: ProgressBar) -> None:
        """`latest` has each seat's latest information state, and `share` is for the bar."""
        lines = self._lines
        if len(lines) > MOST_NODES:
            raise _too_large()
        if state.is_terminal():
            lines.append('t "" 1 "" {{ {} {} }}'.format(*state.returns()))
            bar.add(share)
            return
        if outcomes := state.chance_outcomes():
            actions = [action for action, _ in outcomes]
            listed = " ".join(f'"{place}" {prob!r}' for place, (_, prob) in enumerate(outcomes))
            lines.append(f'c "" 1 "" {{ {listed} }} 0')
        else:
            player, actions = state.current_player(), state.legal_actions()
            index = self._indexes.setdefault(state.information_state_string(), len(self._indexes))
            if index == len(self._seen):
                self._seen.append(state.observe(player))
                self._counts[player] += 1
                self._numbers.append((player, self._counts[player]))
                self.previous.append(latest[player])
            latest = (latest[0], index) if player else (index, latest[1])
            listed = " ".join(f'"{place}"' for place in range(len(actions)))
            lines.append(f'p "" {player + 1} {self._numbers[index][1]} "" {{ {listed} }} 0')
        for action in actions:
            self._add(state.child(action), latest, share / len(actions), bar)
