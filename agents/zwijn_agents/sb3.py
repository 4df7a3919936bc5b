"""Pieces for Stable-Baselines3. Importing this module imports torch."""

from zwijn_agents._gym.sb3 import SliceExtractor, ZwijnVecEnv

__all__ = ["SliceExtractor", "ZwijnVecEnv"]
