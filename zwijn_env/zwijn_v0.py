"""Version 0 of the environment."""

from typing import Any

from zwijn_env._aec import ZwijnEnv as raw_env
from zwijn_env._batch import BatchEnv

__all__ = ["BatchEnv", "env", "raw_env"]


def env(**options: Any) -> raw_env:
    """Like `raw_env`, but an illegal move forfeits the match unless `on_illegal` says otherwise."""
    return raw_env(**{"on_illegal": "forfeit", **options})
