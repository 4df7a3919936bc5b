"""A native vector environment for Stable-Baselines3. Importing this module imports torch."""

from zwijn_agents._adapters.sb3_env import ZwijnVecEnv

__all__ = ["ZwijnVecEnv"]
