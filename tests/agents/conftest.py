import contextlib
import functools
import signal
from typing import NamedTuple

import numpy as np
import pytest

from zwijn_agents import TrainSettings, load_agent, train
from zwijn_agents._cli.main import main
from zwijn_env import BatchEnv

# Four updates of 512 steps.
TINY = {"players": 2, "games": 64, "rollout_steps": 8, "steps": 2048, "check_matches": 0}


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def tiny():
    """Makes the settings of a very short run."""
    return lambda **changes: TrainSettings(**TINY | changes)


@pytest.fixture(scope="session")
def tiny_flags():
    return tuple(f"--{name.replace('_', '-')}={value}" for name, value in TINY.items())


@pytest.fixture(scope="session")
def run(tiny, tmp_path_factory):
    """The folder of a finished tiny run. It is shared, so copy it before changing it."""
    return train(tiny(out=tmp_path_factory.mktemp("shared") / "run"))


@pytest.fixture(scope="session")
def checkpoint(tiny, tmp_path_factory):
    """The file of a random policy for two players, which is quicker to make than a run."""
    import torch

    from zwijn_agents._storage.checkpoints import Checkpoint, write_checkpoint
    from zwijn_agents.networks import MoveScorer
    from zwijn_agents.networks._loading import get_weights

    path = tmp_path_factory.mktemp("untrained") / "policy.safetensors"
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        policy = MoveScorer()
        for weight in policy.parameters():  # a new policy has hardly any preferences
            weight.normal_(std=0.15)
    stored = get_weights({"policy": policy})
    write_checkpoint(path, Checkpoint("move-scorer", {}, None, stored, tiny().tables, steps=1))
    return path


@pytest.fixture(scope="session")
def weights():
    """Reads the bytes of each tensor of a run: its policy, its critic and its optimiser."""
    from safetensors.numpy import load_file

    return lambda folder: {
        (file.name, name): tensor.tobytes()
        for file in (folder / "policy.safetensors", folder / "trainer.safetensors")
        for name, tensor in load_file(file).items()
        if name != "ranks"
    }


@pytest.fixture(scope="session")
def contents():
    """Reads every file under a folder."""
    return lambda folder: {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def zwijn(capsys, monkeypatch, tmp_path):
    """Runs the command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def positions():
    """Makes positions from all stages of random play."""

    @functools.cache
    def play(config):
        batch, generator, found = BatchEnv(24, seed=1, config=config), np.random.default_rng(1), []
        step = batch.reset()
        for turn in range(200):
            if turn % 13 == 0:
                found += [batch.get_position(game) for game in range(batch.num_games)]
            odds = step.action_mask * (1 + generator.random(step.action_mask.shape))
            odds[:, 0] *= 0.6  # seldom draw by choice, so that hands get short
            step = batch.step(odds.argmax(axis=1))
        return found

    return play


@pytest.fixture(scope="session")
def observe():
    """Gives the observations and masks of positions."""

    def look(positions, config):
        step = BatchEnv(len(positions), seed=0, config=config).reset(positions=positions)
        return step.observation, step.action_mask

    return look


@pytest.fixture(scope="session")
def redeal():
    """Shuffles the cards that the seat to move cannot see. Dung heaps, which may be known, stay."""

    def shuffle(position, generator):
        hands, draw = [list(hand) for hand in position["hands"]], list(position["draw"])
        piles = [draw, *(hand for seat, hand in enumerate(hands) if seat != position["player"])]
        places = [(pile, i) for pile in piles for i, card in enumerate(pile) if card != "dung"]
        cards = [pile[i] for pile, i in places]
        for (pile, i), source in zip(places, generator.permutation(len(cards)), strict=True):
            pile[i] = cards[source]
        return position | {"hands": hands, "draw": draw}

    return shuffle


@pytest.fixture
def before_update(monkeypatch):
    """Has something happen once, just before the update with that number."""
    from zwijn_agents.training._self_play import SelfPlay

    def arrange(number, event):
        calls, update = [], SelfPlay.update

        def counted(algorithm, *arguments):
            calls.append(None)
            if len(calls) == number:
                event(algorithm)
            return update(algorithm, *arguments)

        monkeypatch.setattr(SelfPlay, "update", counted)

    return arrange


@pytest.fixture
def send():
    """Signals this process. A signal that training does not take fails the test."""

    def untaken(*_):
        pytest.fail("training did not take the signal")

    before = {number: signal.signal(number, untaken) for number in (signal.SIGINT, signal.SIGTERM)}
    yield signal.raise_signal
    handlers = [signal.signal(number, handler) for number, handler in before.items()]
    assert handlers == [untaken, untaken]


@pytest.fixture(scope="module")
def dask():
    """The executor of a local cluster of two processes."""
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.Client(n_workers=2, **options) as client:
        yield client.get_executor(pure=False)


@pytest.fixture
def disk_full_at():
    """Within the block, no file can grow past that size."""
    import resource  # which Windows lacks

    @contextlib.contextmanager
    def limit(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
            signal.signal(signal.SIGXFSZ, handler)

    return limit


@pytest.fixture(scope="module")
def situations():
    """The observations and masks of 200 duels, after six random moves."""
    batch, agent = BatchEnv(200, seed=0, num_players=2), load_agent("random", seed=0)
    step = batch.reset()
    for _ in range(6):
        step = batch.step(agent.act_batch(step.observation, step.action_mask))
    return step.observation, step.action_mask
