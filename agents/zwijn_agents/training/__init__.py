"""`PPO`, to subclass for an algorithm of your own, and what its methods get. Those import torch."""

import importlib
import typing

if typing.TYPE_CHECKING:
    from zwijn_agents.training._batches import Batch
    from zwijn_agents.training._games import Step
    from zwijn_agents.training._ppo import PPO, Rollout, Setup
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}._ppo"), name)


__all__ = ["PPO", "Batch", "Rollout", "Setup", "Step"]
