"""Learn the champion's moves from records, and test that on deals which the clone never saw."""

import argparse
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from zwijn_agents import evaluate, read_records, to_arrays
from zwijn_agents.features import MOVE_NAMES, SITUATION_NAMES, describe
from zwijn_env import GameConfig

Array = NDArray[Any]
GAME = GameConfig(num_players=2)


class Clone(nn.Module):
    """Scores each legal move by its features and those of the situation."""

    def __init__(self) -> None:
        super().__init__()
        inputs = len(SITUATION_NAMES) + len(MOVE_NAMES)
        self.score = nn.Sequential(
            nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 1)
        )

    def forward(self, observations: Array, masks: Array) -> Tensor:
        situation, moves, rows, actions = map(torch.from_numpy, describe(observations, masks))
        logits = torch.full(masks.shape, -torch.inf)
        logits[rows, actions] = self.score(torch.cat([situation[rows], moves], dim=1)).squeeze(1)
        return logits

    @torch.no_grad()
    def act_batch(self, observations: Array, masks: Array) -> Array:
        return self.forward(observations, masks).argmax(dim=1).numpy()

    def act(self, observation: Mapping[str, Array]) -> int:
        seen, mask = observation["observation"], observation["action_mask"]
        return int(self.act_batch(seen[None], mask[None])[0])


def champions_choices(matches: int) -> tuple[dict[str, Array], Array]:
    """All moves of its matches against the expert, and the rows in which it had a choice."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "matches.jsonl")
        evaluate(["champion-v0", "expert-v0"], GAME, matches, seed=1, record=file)
        records = list(read_records(file))
    data = to_arrays(records)
    seats = np.array([record.players.index("champion-v0") for record in records])
    is_champion = data["player"] == seats[data["match"]]
    return data, np.flatnonzero(is_champion & (data["action_mask"].sum(axis=1) > 1))


def split_by_deal(seeds: Array, rows: Array) -> tuple[Array, Array]:
    """One deal's matches share their cards, so they must stay on one side. A tenth is the test."""
    is_test = np.isin(seeds[rows], np.unique(seeds)[::10])
    return rows[~is_test], rows[is_test]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matches", type=int, default=4000, help="to learn from, and to play")
    parser.add_argument("--epochs", type=int, default=8)
    arguments = parser.parse_args()

    data, rows = champions_choices(arguments.matches)
    train, test = split_by_deal(data["seed"], rows)
    observations, masks, actions = data["observation"], data["action_mask"], data["action"]
    print(f"{len(train):,} choices to learn from, and {len(test):,} to test on.")
    print(f"A random player would agree on {np.mean(1 / masks[test].sum(axis=1)):.1%}.")

    torch.manual_seed(0)
    clone, generator = Clone(), np.random.default_rng(0)
    optimiser = torch.optim.Adam(clone.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, arguments.epochs)
    for epoch in range(1, arguments.epochs + 1):
        for batch in np.array_split(generator.permutation(train), len(train) // 256 + 1):
            logits = clone(observations[batch], masks[batch])
            loss = nn.functional.cross_entropy(logits, torch.from_numpy(actions[batch]))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        schedule.step()
        agreed = np.mean(clone.act_batch(observations[test], masks[test]) == actions[test])
        print(f"Epoch {epoch}: the clone agrees on {agreed:.1%} of the test.")

    for opponent in ("expert-v0", "champion-v0"):
        print(f"\n{evaluate([clone, opponent], GAME, arguments.matches, seed=0)}")


if __name__ == "__main__":
    main()
