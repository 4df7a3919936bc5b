import pytest

from zwijn_agents import train


@pytest.fixture(scope="session")
def house_run(tiny, tmp_path_factory):
    """A run for three players, with hands of 5, in which a boar's pig must match the top."""
    out = tmp_path_factory.mktemp("house") / "run"
    return train(tiny(out=out, steps=512, players=3, hand_size=5, boar_pig="match"))
