"""A stored critic, to ask for the value of games."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zwijn_agents._common.errors import require
from zwijn_agents._common.odds import win_shares
from zwijn_agents._players.numpy_networks import NumpyCritic
from zwijn_agents._storage.checkpoints import CRITICS, MATCH_CRITIC, Checkpoint, read_checkpoint
from zwijn_agents._storage.files import PathLike
from zwijn_agents._weights import find_checkpoint
from zwijn_agents.features._decisions import States
from zwijn_agents.features._rules import encode_rules
from zwijn_env import GameConfig, InputError, layout
from zwijn_env._internal import MAX_PLAYERS, Array, from_torch, make_config


class StoredCritic:
    """What `load_critic` returns."""

    def __init__(self, checkpoint: Checkpoint, source: object) -> None:
        if not checkpoint.critic_options:
            raise InputError(f"{source} holds no critic; a run of algo sb3 has none")
        self._source, self._config = source, checkpoint.configs[0]
        self._is_match = checkpoint.critic_kind == MATCH_CRITIC
        self._seats = MAX_PLAYERS if self._is_match else checkpoint.critic_options["seats"]
        self._ask: Callable[[States], Array]
        if checkpoint.critic_kind in CRITICS:
            self._ask = NumpyCritic(checkpoint, source)
        else:
            require(f"the critic in {source}", "torch")
            from zwijn_agents.networks._base import ask_critic
            from zwijn_agents.networks._loading import load_network

            critic: Any = load_network(checkpoint, "critic", source)
            self._ask = lambda states: ask_critic(critic, states)

    def values(self, states: ArrayLike) -> NDArray[np.float32]:
        """[games, seats] by seat number, for `BatchEnv.state()`.

        A match critic, such as the champion's, gives each seat's chance of the match. Any other
        gives the reward that is still to come in the round.
        """
        given = np.asarray(from_torch(states), np.float32, order="C")
        if given.shape[1:] != (layout.STATE_SIZE,):
            raise InputError(
                f"values takes BatchEnv.state(), of shape (games, {layout.STATE_SIZE}), not "
                f"{given.shape}"
            )
        return self._values(given, self._config, hide_deals=False)

    def _values(self, states: Array, config: GameConfig, hide_deals: bool) -> Array:
        everything = States.of(states, encode_rules(config), hide_deals)
        sizes, is_over = everything.sizes[:, 0], layout.read(states, "over")[:, 0] > 0
        if (largest := sizes.max(initial=0)) > self._seats:
            raise InputError(
                f"the critic of {self._source} knows {self._seats} seats, and not {largest}"
            )
        from_mover = np.zeros((len(states), largest), np.float32)
        for size in np.unique(sizes).tolist():
            if len(rows := np.flatnonzero((sizes == size) & ~is_over)):
                from_mover[rows, :size] = self._ask(everything._replace(rows=rows))[:, :size]
            if self._is_match and len(rows := np.flatnonzero((sizes == size) & is_over)):
                from_mover[rows, :size] = win_shares(layout.read(states[rows], "scores")[:, :size])
        values = np.empty_like(from_mover)
        np.put_along_axis(values, everything.seats_from_mover(), from_mover, axis=1)
        return values


def load_critic(name: PathLike, config: GameConfig | None = None) -> StoredCritic:
    """The critic of a champion, a run or a checkpoint. It sees every hand.

    `config` tells it the rules, which are otherwise those of its run.
    """
    critic = StoredCritic(read_checkpoint(find_checkpoint(name)), name)
    if config is not None:
        critic._config = make_config(config, {})
    return critic
