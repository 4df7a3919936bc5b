"""A network as an agent."""

import warnings
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from zwijn_agents._players.base import BatchAgent
from zwijn_agents.features._policy import split_forced
from zwijn_agents.networks._built_in import Policy, log_softmax_by_row
from zwijn_agents.networks._loading import Checkpoint, load_policy
from zwijn_env import GameConfig
from zwijn_env._internal import Array


class NeuralAgent(BatchAgent):
    """Plays the policy's likeliest move, or with `sample` draws one by its probability."""

    def __init__(self, policy: Policy, sample: bool = False, seed: int | None = None) -> None:
        super().__init__(seed)
        self._policy = policy
        self._sample = sample

    @torch.inference_mode()
    def _choose(self, observations: Array, masks: Array) -> NDArray[np.int64]:
        actions, rows = split_forced(observations, masks)
        if len(rows):
            legal, logits = self._policy.score(observations, masks, rows)
            scores = logits.cpu().numpy()
            places = legal.sample(scores, self._generator) if self._sample else legal.best(scores)
            actions[rows] = legal.actions[places]
        return actions

    @torch.inference_mode()
    def _weigh(self, observations: Array, masks: Array) -> NDArray[np.float32]:
        actions, rows = split_forced(observations, masks)
        probs = np.zeros(masks.shape, np.float32)
        probs[np.arange(len(actions)), actions] = 1  # the rows with a choice are replaced below
        if len(rows):
            legal, logits = self._policy.score(observations, masks, rows)
            log_probs = log_softmax_by_row(logits.cpu(), torch.from_numpy(legal.rows), len(rows))
            probs[rows] = legal.spread(log_probs.exp().numpy())
        return probs


def load_for_play(path: Path, name: str, config: GameConfig | None) -> Checkpoint:
    """A checkpoint, with one warning if it never saw the rules of `config`."""
    checkpoint = load_policy(path)
    if config is not None:
        # The grunt is not the network's to choose, and the reward changes nothing on the table.
        unfamiliar = [
            f"{option}={config.to_dict()[option]}"
            for option in ("num_players", "rounds", "max_turns", "deck")
            if all(getattr(table, option) != getattr(config, option) for table in checkpoint.tables)
        ]
        if unfamiliar:
            warnings.warn(
                f"{name} never trained with {', '.join(unfamiliar)}: its moves will be legal, "
                "but may be weaker",
                stacklevel=4,
            )
    return checkpoint
