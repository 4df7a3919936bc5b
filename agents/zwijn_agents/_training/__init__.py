"""The learning alone. `ppo.py` has the algorithm."""
