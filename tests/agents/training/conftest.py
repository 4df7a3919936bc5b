import contextlib
from types import SimpleNamespace

import pytest


@pytest.fixture
def self_play(tiny):
    """Makes the algorithm of a tiny run, without the run."""
    import torch

    from zwijn_agents.training._self_play import SelfPlay
    from zwijn_agents.training._setup import settle

    alone = SimpleNamespace(rank=0, world_size=1, average=list, copy_from_rank_0=list)
    return lambda **changes: SelfPlay(
        settle(tiny(**changes)), torch.device("cpu"), alone, lambda _: contextlib.nullcontext()
    )
