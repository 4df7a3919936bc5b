"""Pieces for Stable-Baselines3. Importing this module imports torch."""

from zwijn_agents._adapters.sb3_env import ZwijnVecEnv
from zwijn_agents._adapters.sb3_features import SliceExtractor

__all__ = ["SliceExtractor", "ZwijnVecEnv"]
