"""Players of Zwijntjeskermis, and what trains and measures them. torch is imported when used."""

from zwijn_agents import _start  # isort: skip

import gymnasium as _gymnasium

from zwijn_agents._errors import AgentError, TrainingError
from zwijn_agents._evaluation.evaluate import AgentResult, Evaluation, evaluate
from zwijn_agents._evaluation.scorecard import Scorecard
from zwijn_agents._evaluation.style import Style
from zwijn_agents._evaluation.suite import run_suite
from zwijn_agents._evaluation.tournament import Rating, Tournament, tournament
from zwijn_agents._play.hint import Hint, RankedMove, hint
from zwijn_agents._play.positions import load_position
from zwijn_agents._players.base import Agent, MemoryAgent
from zwijn_agents._players.loading import load_agent
from zwijn_agents._players.text import TextAgent
from zwijn_agents._records.append import append_records
from zwijn_agents._records.arrays import to_arrays
from zwijn_agents._records.file import read_records
from zwijn_agents._records.record import Record
from zwijn_agents._review.judge import Judgement, judge_move
from zwijn_agents._review.review import PlayerReview, Review, ReviewedMove, review
from zwijn_agents._runs.api import resume, train, train_seeds
from zwijn_agents._studies.compare import Comparison, GroupResult, compare
from zwijn_agents._studies.exact import ExactExploit, exact_exploit
from zwijn_agents._studies.exploit import Exploit, exploit
from zwijn_agents._training.credit import Credit, credit_moves, seat_returns
from zwijn_agents._training.settings import TrainSettings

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

_gymnasium.register(
    "Zwijn-v0",
    entry_point="zwijn_agents._adapters.single:SingleSeatEnv",
    vector_entry_point="zwijn_agents._adapters.vector:SingleSeatVectorEnv",
    # Its wrappers would hide action_masks(), and the environment makes their checks itself.
    order_enforce=False,
    disable_env_checker=True,
)
_start.imports_are_done()
