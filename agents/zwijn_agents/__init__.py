"""Players of Zwijntjeskermis, and what trains and measures them. torch is imported when used."""

import gymnasium as _gymnasium

from zwijn_agents._evaluation.evaluate import AgentResult, Evaluation, evaluate
from zwijn_agents._players.base import Agent, MemoryAgent
from zwijn_agents._players.loading import load_agent
from zwijn_agents._players.runner import AgentError
from zwijn_agents._training.api import resume, train
from zwijn_agents._training.credit import Credit, credit_moves, seat_returns
from zwijn_agents._training.errors import TrainingError
from zwijn_agents._training.settings import TrainSettings

__all__ = [
    "Agent",
    "AgentError",
    "AgentResult",
    "Credit",
    "Evaluation",
    "MemoryAgent",
    "TrainSettings",
    "TrainingError",
    "credit_moves",
    "evaluate",
    "load_agent",
    "resume",
    "seat_returns",
    "train",
]

_gymnasium.register(
    "Zwijn-v0",
    entry_point="zwijn_agents._adapters.single:SingleSeatEnv",
    vector_entry_point="zwijn_agents._adapters.vector:SingleSeatVectorEnv",
    # Its wrappers would hide action_masks(), and the environment makes their checks itself.
    order_enforce=False,
    disable_env_checker=True,
)
