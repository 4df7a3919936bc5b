"""A learner's earlier selves, as an opponent."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from zwijn_agents._players.neural import network_agent
from zwijn_agents.networks import Policy
from zwijn_agents.networks._loading import frozen_copy
from zwijn_agents.networks._policy import TorchNetwork

_NEWEST_SHARE = 0.5  # of the updates are played against the newest snapshot


class Pool:
    """The latest `size` snapshots of a policy, taken `every` so many updates."""

    def __init__(self, policy: Policy, options: Mapping[str, Any], size: int, every: int) -> None:
        self._every = every
        self._playing, *self._snapshots = (frozen_copy(policy, options) for _ in range(size + 1))
        self.agent = network_agent(TorchNetwork(self._playing), sample=True)

    @property
    def stored(self) -> dict[str, Policy]:
        """The networks by their names in a run's folder."""
        snapshots = {f"pool._snapshots.{i}": policy for i, policy in enumerate(self._snapshots)}
        return {"pool._playing": self._playing} | snapshots

    def next_update(self, policy: Policy, update: int, generator: np.random.Generator) -> None:
        """Take a snapshot if one is due, and choose the one that `agent` plays."""
        taken, since = divmod(update, self._every)
        newest = taken % len(self._snapshots)
        if since == 0:
            self._snapshots[newest].load_state_dict(policy.state_dict())
        older = int(generator.integers(min(taken + 1, len(self._snapshots))))
        chosen = newest if generator.random() < _NEWEST_SHARE else older
        self._playing.load_state_dict(self._snapshots[chosen].state_dict())
