"""Players of Zwijntjeskermis, and what trains and measures them. torch is imported when used."""

from zwijn_agents import _start  # isort: skip

import importlib as _importlib
import typing as _typing

import gymnasium as _gymnasium

from zwijn_agents._common.errors import AgentError, TrainingError
from zwijn_agents._evaluation.evaluate import AgentResult, Evaluation, evaluate
from zwijn_agents._evaluation.suites import Scorecard, run_suite
from zwijn_agents._evaluation.tournament import Rating, Style, Tournament, tournament
from zwijn_agents._play.hint import Hint, RankedMove, hint, load_position
from zwijn_agents._play.judge import Judgement, judge_move
from zwijn_agents._play.review import (
    PlayerReview,
    Review,
    ReviewedMove,
    review,
)
from zwijn_agents._players.base import Agent, MemoryAgent
from zwijn_agents._players.critics import StoredCritic, load_critic
from zwijn_agents._players.loading import load_agent
from zwijn_agents._players.text import TextAgent
from zwijn_agents._storage.arrays import to_arrays
from zwijn_agents._storage.records import Record, append_records, read_records
from zwijn_agents.training._credit import Credit, credit_moves, seat_returns

if _typing.TYPE_CHECKING:
    from zwijn_agents._studies.compare import Comparison, GroupResult, compare
    from zwijn_agents._studies.exploit import ExactExploit, Exploit, exact_exploit, exploit
    from zwijn_agents.training._settings import TrainSettings
    from zwijn_agents.training._train import resume, train, train_seeds

__all__ = [
    "Agent",
    "AgentError",
    "AgentResult",
    "Comparison",
    "Credit",
    "Evaluation",
    "ExactExploit",
    "Exploit",
    "GroupResult",
    "Hint",
    "Judgement",
    "MemoryAgent",
    "PlayerReview",
    "RankedMove",
    "Rating",
    "Record",
    "Review",
    "ReviewedMove",
    "Scorecard",
    "StoredCritic",
    "Style",
    "TextAgent",
    "Tournament",
    "TrainSettings",
    "TrainingError",
    "append_records",
    "compare",
    "credit_moves",
    "evaluate",
    "exact_exploit",
    "exploit",
    "hint",
    "judge_move",
    "load_agent",
    "load_critic",
    "load_position",
    "read_records",
    "resume",
    "review",
    "run_suite",
    "seat_returns",
    "to_arrays",
    "tournament",
    "train",
    "train_seeds",
]

if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        """What needs the settings is imported when first used, since pydantic slows a start."""
        homes = "training._settings", "training._train", "_studies.exploit", "_studies.compare"
        for home in homes if name in __all__ else ():
            if hasattr(module := _importlib.import_module(f"{__name__}.{home}"), name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


_gymnasium.register(
    "Zwijn-v0",
    entry_point="zwijn_agents._gym.envs:SingleSeatEnv",
    vector_entry_point="zwijn_agents._gym.envs:SingleSeatVectorEnv",
    # Its wrappers would hide action_masks(), and the environment makes their checks itself.
    order_enforce=False,
    disable_env_checker=True,
)
_start.imports_are_done()
