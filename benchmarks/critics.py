"""How much of the luck each champion's critic explains, in that champion's matches against itself.

A champion uses no chance of its own, so the cards alone decide such a match. The luck of a draw or
a deal is the critic's chance after it, less the mean over other shuffles. With a perfect critic,
a match's luck adds up to its result.
"""

import argparse
from collections.abc import Callable

import numpy as np

from zwijn_agents import load_agent, load_critic
from zwijn_agents._common.odds import win_probs, win_shares
from zwijn_env import BatchEnv, GameConfig, Step, actions, layout
from zwijn_env._internal import Array

Judge = Callable[[BatchEnv, Step], Array]  # seat 0's chance of each match
SHUFFLES = 32


def round_critic(config: GameConfig) -> Judge:
    """It values the rest of the round, on top of what the scores say."""
    critic, seats = load_critic("champion-v0"), config.num_players

    def judge(games: BatchEnv, step: Step) -> Array:
        to_come = critic.values(games.state())[:, 0] * (seats - 1) / seats
        so_far = win_probs(step.scores, layout.read(step.observation, "rounds_left")[:, 0] + 1)
        return np.where(step.done, win_shares(step.scores)[:, 0], so_far[:, 0] + to_come)

    return judge


def match_critic(name: str) -> Judge:
    critic = load_critic(name)
    return lambda games, _: critic.values(games.state())[:, 0]


def play(name: str, judge: Judge, config: GameConfig, matches: int) -> tuple[Array, Array]:
    """Seat 0's share of each win, and its summed luck."""
    agent, generator = load_agent(name), np.random.default_rng(0)
    games = BatchEnv(matches, 0, autoreset=False, config=config)
    step = games.reset()
    luck = judge(games, step) - 1 / config.num_players
    while (playing := ~step.done).any():
        moves, tables = np.zeros(matches, int), games.save()
        moves[playing] = agent.act_batch(step.observation[playing], step.action_mask[playing])
        step = games.step(moves, playing)
        if len(rows := np.flatnonzero(playing & ((moves == actions.DRAW) | step.round_done))):
            each = np.repeat(rows, SHUFFLES)
            copies = BatchEnv(len(each), 0, autoreset=False, config=config)
            copies.restore(tables[each])
            copies.reshuffle(generator.integers(2**63, size=len(each)))
            expected = judge(copies, copies.step(moves[each])).reshape(-1, SHUFFLES).mean(axis=1)
            luck[rows] += judge(games, step)[rows] - expected
    return win_shares(step.scores)[:, 0], luck


def explained(won: Array, luck: Array) -> str:
    """The share of the results' variance, with a 95% interval from resampled matches."""
    picks = np.random.default_rng(0).integers(len(won), size=(1000, len(won)))
    low, high = np.percentile(1 - (won - luck)[picks].var(1) / won[picks].var(1), [2.5, 97.5])
    return f"{1 - (won - luck).var() / won.var():.0%} ({100 * low:.0f} to {100 * high:.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matches", type=int, default=10_000)
    matches = parser.parse_args().matches
    print("| critic | 2 players | 4 players |\n|---|---|---|")
    for name in ("champion-v0", "champion-v1", "champion-v2"):
        cells = []
        for config in GameConfig(num_players=2), GameConfig(num_players=4):
            judge = round_critic(config) if name == "champion-v0" else match_critic(name)
            cells.append(explained(*play(name, judge, config, matches)))
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
