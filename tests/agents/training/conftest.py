import contextlib

import pytest


@pytest.fixture
def self_play(tiny):
    """Makes the algorithm of a tiny run, without the run."""
    import torch

    from zwijn_agents.training._machine import ProcessGroup
    from zwijn_agents.training._self_play import SelfPlay
    from zwijn_agents.training._setup import read_init, settle

    def make(**changes):
        settings = settle(tiny(**changes))
        start, device = settings.init and read_init(settings), torch.device("cpu")
        return SelfPlay(settings, device, ProcessGroup(), contextlib.nullcontext, 0, start)

    return make
