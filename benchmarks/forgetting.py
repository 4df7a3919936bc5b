"""What forgetting costs in the mini game: CFR+ for a player that cannot tell some states apart.

States that look alike share their regrets, so the policy found is one that such a player can play.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from zwijn_agents.features import describe
from zwijn_env import MINI_GAME
from zwijn_env.openspiel import GameTree

Array = NDArray[Any]

ITERATIONS = 1500


def sequence_form(tree: GameTree, starts: Array) -> tuple[Array, Any]:
    """Each state's move before it, and what each pair of last moves pays the first of them.

    Moves are numbered through all states, and the last number stands for none.
    """
    rows: dict[str, int] = {}
    before, payoffs = np.zeros(len(tree.masks), int), defaultdict[tuple[int, ...], float](float)

    def visit(state: Any, last: tuple[int, int], prob: float) -> None:
        if state.is_terminal():
            payoffs[last] += prob * state.returns()[0]
        elif state.is_chance_node():
            for outcome, chance in state.chance_outcomes():
                visit(state.child(outcome), last, prob * chance)
        else:
            seat = state.current_player()
            row = rows.setdefault(state.information_state_string(), len(rows))
            before[row] = last[seat]
            for place in state.legal_actions():
                move = starts[row] + place
                visit(state.child(place), (last[0], move) if seat else (move, last[1]), prob)

    visit(tree.game.new_initial_state(), (starts[-1], starts[-1]), 1)
    pairs, size = tuple(np.array(list(payoffs)).T), starts[-1] + 1
    matrix = sparse.csr_array((list(payoffs.values()), pairs), (size, size))
    return before, matrix - matrix.T


def solve(starts: Array, before: Array, payoffs: Any, looks: Sequence[Hashable]) -> Array:
    """The average policy, as a probability for each move. A seat has at most two turns."""
    state = np.repeat(np.arange(len(before)), np.diff(starts))
    firsts: dict[Hashable, int] = {}
    alike = np.array([firsts.setdefault(look, row) for row, look in enumerate(looks)])
    shared = np.arange(len(state)) + (starts[alike] - starts[:-1])[state]

    def normalised(weights: Array) -> Array:
        weights = weights[shared] + 1e-30
        return np.asarray(weights / np.bincount(state, weights)[state])

    regrets, total = np.zeros((2, len(state)))
    for iteration in range(1, ITERATIONS + 1):
        probs = normalised(regrets)
        reach = probs * np.append(probs, 1)[before[state]]
        values = payoffs @ np.append(reach, 1)
        values += np.bincount(before[state], probs * values[:-1], len(values))
        gains = values[:-1] - np.bincount(state, probs * values[:-1])[state]
        regrets = np.maximum(regrets + np.bincount(shared, gains, len(state)), 0)
        total += iteration * np.bincount(shared, reach, len(state))
    return normalised(total)


def main() -> None:
    tree = GameTree(MINI_GAME)
    starts = np.append(0, tree.masks.sum(axis=1).cumsum())
    form, features = sequence_form(tree, starts), describe(tree.observations, tree.masks)
    by_state = zip(features.situation, np.split(features.moves, starts[1:-1]), strict=True)
    players: dict[str, Sequence[Hashable]] = {
        "everything": range(len(tree.masks)),
        "the observation": [row.tobytes() for row in tree.observations],
        "the move scorer's features": [(s.tobytes(), m.tobytes()) for s, m in by_state],
    }
    print("| a player that knows | states that it tells apart | exploitability |\n|---|---|---|")
    for name, looks in players.items():
        probs = np.zeros(tree.masks.shape)
        probs[tree.masks != 0] = solve(starts, *form, looks)
        print(f"| {name} | {len(set(looks)):,} | {tree.exploitability(probs):.5f} |")


if __name__ == "__main__":
    main()
