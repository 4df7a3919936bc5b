"""`Policy`, the base of every network, and the built-in ones. Importing this imports torch."""

from zwijn_agents.networks._built_in import MoveScorer, Perceptron, RaceScorer, Recurrent
from zwijn_agents.networks._policy import Inputs, Policy

__all__ = ["Inputs", "MoveScorer", "Perceptron", "Policy", "RaceScorer", "Recurrent"]
