"""A small game's whole tree in Gambit's format, which OpenSpiel plays without calling Python."""

import random
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyspiel
from numpy.typing import ArrayLike

from zwijn_env._checks import InputError
from zwijn_env._config import GameConfig, make_config
from zwijn_env._core.state import Array
from zwijn_env.openspiel._game import TREE_NAME, Parameters, read_parameters, write_parameters
from zwijn_env.openspiel._tree import CHANCE, TERMINAL, Node, format_events

MOST_NODES = 3_000_000
_PROBES = 200

# OpenSpiel loads a game anew for every state that is unpickled, so the latest tree is kept.
_latest: dict[GameConfig, Any] = {}


def _too_large() -> InputError:
    return InputError(
        f"the tree of this game has more than {MOST_NODES:,} nodes, which is too large to solve. "
        "Try --mini (in Python, MINI_GAME), or fewer rounds, turns and cards"
    )


def _check_size(root: Node) -> None:
    """By Knuth's estimate: on a random path, a node stands for all that could be in its place."""
    generator, nodes = random.Random(0), 0.0
    for _ in range(_PROBES):
        node, width = root, 1
        while actions := node.legal or list(dict(node.outcomes())):
            width *= len(actions)
            if (nodes := nodes + width / _PROBES) > MOST_NODES:
                raise _too_large()
            node = node.child(generator.choice(actions))


class GameTree:
    """The whole tree of a small game for two. `progress` is told each share of it that is built.

    In `game`, an action is a place among the legal moves. `observations`, `masks` and `previous`
    have a row for each information state; `previous` is the row of that seat's turn before, or -1.
    """

    def __init__(
        self, config: GameConfig, progress: Callable[[float], object] | None = None
    ) -> None:
        root = Node(make_config(config, {}))
        if (seats := root.config.num_players) != 2:
            raise InputError(f"a game can be solved for 2 players, not {seats}")
        _check_size(root)
        writer = _Writer(progress)
        writer.add(root, (-1, -1), 1)
        _latest.clear()
        _latest[root.config] = pyspiel.load_efg_game("\n".join(writer.lines) + "\n")
        # OpenSpiel pickles a game as its name, and one made of text has none. "zerosum" changes
        # nothing in this game, and its name holds ours, by which another process makes the tree.
        ours = write_parameters(Parameters(root.config)) | {"name": TREE_NAME}
        self.game = pyspiel.load_game("zerosum", {"game": ours})
        self.observations = np.array([seen["observation"] for seen in writer.seen])
        self.masks = np.array([seen["action_mask"] for seen in writer.seen])
        self.previous = np.array(writer.previous)
        self._config, self._numbers = root.config, writer.numbers

    def exploitability(self, probabilities: ArrayLike) -> float:
        """Half of NashConv, of the policy with these [information states, 276] probabilities."""
        probs, table = np.asarray(probabilities, np.float64), {}
        if probs.shape != self.masks.shape:
            raise InputError(f"probabilities must be {self.masks.shape}, not {probs.shape}")
        for (player, number), row, mask in zip(self._numbers, probs, self.masks, strict=True):
            legal = row[mask != 0]
            if not (legal.min() >= 0 and legal.sum() > 0):
                raise InputError("probabilities must be positive for some legal move of each row")
            table[f"{player}-{player}-{number}-"] = list(enumerate(legal / legal.sum()))
        game = _latest.get(self._config, self.game)  # which is faster without "zerosum"
        return float(pyspiel.exploitability(game, table))


class TreeLoader:
    """What OpenSpiel calls for `TREE_NAME`. A function in its registry crashes Python's exit."""

    def __new__(cls, params: Mapping[str, Any]) -> Any:
        config = read_parameters(params).config
        if config not in _latest:
            GameTree(config)
        return _latest[config]


class _Writer:
    def __init__(self, progress: Callable[[float], object] | None) -> None:
        self.lines = ['EFG 2 R "zwijntjeskermis" { "player_0" "player_1" } ""']
        self.seen: list[dict[str, Array]] = []
        self.previous: list[int] = []
        self.numbers: list[tuple[int, int]] = []  # the seat, and the number among that seat's
        self._rows: dict[str, int] = {}
        self._counts, self._nodes, self._progress = [0, 0], 0, progress

    def add(self, node: Node, latest: tuple[int, int], share: float) -> float | None:
        """Write a node and all below it. Where nobody moves again, return seat 0's mean reward."""
        lines, start, player = self.lines, len(self.lines), node.player
        self._nodes += 1
        if self._nodes > MOST_NODES:
            raise _too_large()
        if player == TERMINAL:
            value = node.returns[0]
            if self._progress:
                self._progress(share)
        elif player == CHANCE:
            cards, probs = zip(*node.outcomes(), strict=True)
            listed = " ".join(f'"{place}" {prob!r}' for place, prob in enumerate(probs))
            lines.append(f'c "" 1 "" {{ {listed} }} 0')
            values = [self.add(node.child(card), latest, share / len(cards)) for card in cards]
            if None in values:
                return None
            value = sum(prob * (each or 0) for prob, each in zip(probs, values, strict=True))
        else:
            row = self._row(node, latest[player])
            listed = " ".join(f'"{place}"' for place in range(len(node.legal)))
            lines.append(f'p "" {player + 1} {self.numbers[row][1]} "" {{ {listed} }} 0')
            latest = (latest[0], row) if player else (row, latest[1])
            for action in node.legal:
                self.add(node.child(action), latest, share / len(node.legal))
            return None
        lines[start:] = [f't "" 1 "" {{ {value!r} {-value!r} }}']
        return value

    def _row(self, node: Node, previous: int) -> int:
        row = self._rows.setdefault(format_events(node.events, node.player), len(self._rows))
        if row == len(self.seen):
            self._counts[node.player] += 1
            self.numbers.append((node.player, self._counts[node.player]))
            self.seen.append(node.observe(node.player))
            self.previous.append(previous)
        return row
