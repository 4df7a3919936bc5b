"""`Policy` and `Critic`, the bases of all networks, and the built-in policies. It imports torch."""

from zwijn_agents.networks._base import Critic, CriticInputs, Inputs, Policy
from zwijn_agents.networks._built_in import MoveScorer, Perceptron, RaceScorer, Recurrent

__all__ = [
    "Critic",
    "CriticInputs",
    "Inputs",
    "MoveScorer",
    "Perceptron",
    "Policy",
    "RaceScorer",
    "Recurrent",
]
