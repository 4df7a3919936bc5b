"""Whether the review's chances come true, and whether its losses rank the players."""

import argparse
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.stats import sem, t

from zwijn_agents import Record, evaluate, read_records, review
from zwijn_agents._players.search import Lookahead
from zwijn_env import BatchEnv, GameConfig

PLAYERS = ("random", "greedy", "expert", "champion")
LEAST_MATCHES = 2000  # in a tenth, for it to be listed


def calibration(players: int, matches: int) -> None:
    """Each match counts once: one seat's chance, at a moment picked at random."""
    config, generator = GameConfig(num_players=players), np.random.default_rng(0)
    judge, games = (
        Lookahead("the judge", config),
        BatchEnv(matches, 0, autoreset=False, config=config),
    )
    step, moves = games.reset(), 0
    chances = np.zeros(matches)
    while not step.done.all():
        moves += 1
        if len(picked := np.flatnonzero(~step.done & (generator.random(matches) < 1 / moves))):
            copies = BatchEnv(len(picked), 0, config=config)
            chances[picked] = judge.win_chances(copies, copies.restore(games.save()[picked]))[:, 0]
        actions, playing = np.zeros(matches, int), ~step.done
        actions[playing] = judge.player.act_batch(
            step.observation[playing], step.action_mask[playing]
        )
        step = games.step(actions, playing)
    winners = step.scores == step.scores.min(axis=1, keepdims=True)
    won = (winners / winners.sum(axis=1, keepdims=True))[:, 0]
    tenths = np.minimum(10 * chances, 9).astype(int)
    print(f"\n| {players} players: predicted | came true | matches |\n|---|---|---|")
    for tenth in np.flatnonzero(np.bincount(tenths) >= LEAST_MATCHES):
        own = tenths == tenth
        print(f"| {chances[own].mean():.1%} | {won[own].mean():.1%} | {own.sum():,} |", flush=True)


def losses(title: str, tables: Sequence[Sequence[str]], matches: int) -> None:
    """Review that many matches of each table."""
    found = defaultdict(list)
    for agents in tables:
        for record in play(agents, matches):
            moves = review(record).moves
            for name in set(agents):
                own = [move.loss for move in moves if record.players[move.seat] == name]
                found[name].append(100 * np.mean(own))
    print(f"\n| {title} | mean loss of a move, in points |\n|---|---|")
    for name in PLAYERS:
        margin = sem(found[name]) * t.ppf(0.975, len(found[name]) - 1)
        print(f"| `{name}` | {np.mean(found[name]):.2f} ± {margin:.2f} |")


def play(agents: Sequence[str], deals: int) -> list[Record]:
    """One match of each deal, since a deal's other seatings would not be independent."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*the others were duplicates")
        file = Path(folder, "matches.jsonl")
        evaluate(agents, GameConfig(num_players=len(agents)), len(agents) * deals, record=file)
        return list({record.seed: record for record in read_records(file)}.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matches", type=int, default=40_000, help="for the calibration")
    parser.add_argument("--reviews", type=int, default=16, help="matches of each table")
    arguments = parser.parse_args()
    for players in (2, 4):
        calibration(players, arguments.matches)
    losses("against a copy of itself", [[name] * 2 for name in PLAYERS], arguments.reviews)
    losses("all four at one table", [PLAYERS], arguments.reviews)


if __name__ == "__main__":
    main()
