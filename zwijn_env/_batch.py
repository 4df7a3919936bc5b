"""Many games in one call."""

import functools
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zwijn_env._checks import (
    IllegalActionError,
    InputError,
    OrderError,
    as_integers,
    check_integer,
    check_memory,
    check_seed,
    from_torch,
    shown,
)
from zwijn_env._config import GameConfig, make_config
from zwijn_env._core import kernels
from zwijn_env._core.games import (
    Games,
    RoundResults,
    Step,
    following_seeds,
    fresh_seed,
    new_records,
)
from zwijn_env._core.state import Array
from zwijn_env._position import read_position, write_position
from zwijn_env._view import View
from zwijn_env.notation._writing import illegal_action_message

MAX_GAMES = 2**24
_GAME_BYTES = 2400  # a record and its outputs
_COPY_BYTES = 2900  # the outputs of two steps, since a caller holds one while it gets the next
_MAX_THREADS = 256
_GAMES_PER_THREAD = 1024  # at least: fewer are played sooner than a thread wakes up
# Game i starts from seed + i * this, so game 0 plays what PettingZoo's does with the same seed.
_SEED_STRIDE = np.uint64(0xD1342543DE82EF95)


class Snapshot:
    """Games as `BatchEnv.save` found them. `snapshot[rows]` picks or repeats some.

    It is for use within a program. Store games as positions, which have a stable format.
    """

    def __init__(self, records: Array, config: GameConfig) -> None:
        self._records = records
        self._config = config

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, rows: Any) -> "Snapshot":
        return Snapshot(self._records.take(np.arange(len(self))[rows].reshape(-1)), self._config)


class BatchEnv:
    """`num_games` matches that step together in compiled code.

    Game options are keywords, or a `config`. A finished match restarts in the same call, unless
    `autoreset` is off: then it stays `done`, and ignores its actions. With `copy=False` the arrays
    are read-only views that the next call overwrites. `threads` changes no result.
    """

    def __init__(
        self,
        num_games: int,
        seed: int | None = None,
        threads: int = 1,
        *,
        copy: bool = True,
        autoreset: bool = True,
        config: GameConfig | None = None,
        **options: Any,
    ) -> None:
        self._num_games = check_integer("num_games", num_games, 1, MAX_GAMES)
        self._config = make_config(config, options)
        most = max(self._num_games // _GAMES_PER_THREAD, 1)
        threads = min(check_integer("threads", threads, 1, _MAX_THREADS), most)
        edges = [self._num_games * part // threads for part in range(threads + 1)]
        self._parts = [slice(start, stop) for start, stop in pairwise(edges)]
        self._copy, self._autoreset = bool(copy), bool(autoreset)
        size = _GAME_BYTES + _COPY_BYTES * self._copy
        check_memory(f"num_games={self._num_games}", self._num_games * size)
        self._games = Games(self._num_games, self._config)
        self._first_seed = None if seed is None else check_seed(seed)
        self._started = False
        self._views: Step | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_views": None}  # a copied view would no longer be one

    @property
    def num_games(self) -> int:
        return self._num_games

    @property
    def config(self) -> GameConfig:
        return self._config

    @property
    def seeds(self) -> NDArray[np.uint64]:
        """The seed of each game's current match."""
        return np.array(self._running().records["seed"])

    def reset(
        self,
        seeds: ArrayLike | None = None,
        *,
        seed: int | None = None,
        positions: Sequence[Mapping[str, Any]] | None = None,
        where: ArrayLike | None = None,
    ) -> Step:
        """Start new matches: in every game, or in those `where` is true.

        Give `seeds`, one per game, or one `seed` as the constructor takes it, or neither for each
        game's next match. With `positions`, one per game, the games go on from those.
        """
        chosen = self._check_where(where)
        if not (self._started or chosen.all()):
            raise OrderError("the first reset() must start every game")
        match_seeds = self._choose_seeds(seeds, seed)
        if positions is None:
            self._games.start(match_seeds, chosen)
        else:
            self._load(positions, match_seeds, chosen, reseed=seeds is not None or seed is not None)
        self._started = True
        return self._result()

    def step(self, actions: ArrayLike, where: ArrayLike | None = None) -> Step:
        """Make one move in every game, or in those `where` is true; the others' are ignored."""
        games = self._running()
        moving = self._check_where(where)
        if not self._autoreset:
            moving = moving & ~games.out.done
        checked = self._check_actions(actions, moving)
        if len(self._parts) == 1:
            games.play(checked, moving, self._autoreset)
        else:
            _run_together(
                [games.job(part, checked, moving, self._autoreset) for part in self._parts]
            )
        return self._result()

    def observe(self, seats: ArrayLike) -> NDArray[np.float32]:
        """The observation of one seat in all games, or of one seat per game, to move or not."""
        return self._running().observe(self._check_seats(seats))

    def redeal(self, seats: ArrayLike, seeds: ArrayLike) -> Step:
        """Deal anew, with one seed per game, the cards that `seats` cannot see.

        Their observations stay the same. The seeds also replace all chance that is to come.
        """
        games = self._running()
        if games.records["over"].any():
            raise InputError(
                f"game {games.records['over'].argmax()} is over, and cannot be redealt"
            )
        games.redeal(self._check_seats(seats), self._choose_seeds(seeds, None))
        return self._result()

    def reshuffle(self, seeds: ArrayLike) -> None:
        """Shuffle the draw piles, and replace all chance that is to come. Every hand stays."""
        kernels.reshuffle(self._running().records, self._choose_seeds(seeds, None))

    def state(self) -> NDArray[np.float32]:
        """For a critic: the observation of the seat to move, then every hand from that seat on."""
        return self._running().state()

    def round_results(self) -> RoundResults:
        """How the rounds came out that the latest step ended. That step has dealt the next ones."""
        return self._running().round_results()

    def get_position(self, game: int) -> dict[str, Any]:
        """One game as plain JSON data, with every hand."""
        index = check_integer("game", game, 0, self._num_games - 1)
        return write_position(self._running().records[index], self._config_of(index))

    def save(self) -> Snapshot:
        """A copy of all games, with their generators."""
        return Snapshot(self._running().records, self._config)[:]

    def restore(self, snapshot: Snapshot) -> Step:
        """Go on from a snapshot of as many games, with the same options."""
        if not isinstance(snapshot, Snapshot):
            raise InputError(f"restore() takes what save() returned, not {shown(snapshot)}")
        if len(snapshot) != self._num_games:
            raise InputError(f"the snapshot has {len(snapshot)} games, not {self._num_games}")
        if snapshot._config != self._config:
            raise InputError(f"the snapshot has other options: {snapshot._config.to_dict()}")
        if self._autoreset and snapshot._records["over"].any():
            raise InputError("the snapshot has finished matches, which need autoreset=False")
        self._games.records.view(np.uint8)[:] = snapshot._records.view(np.uint8)
        self._games.refresh(self._games.everyone)
        self._started = True
        return self._result()

    def _config_of(self, game: int) -> GameConfig:
        return self._config

    def _running(self) -> Games:
        if not self._started:
            raise OrderError("call reset() first")
        return self._games

    def _result(self) -> Step:
        if self._copy:
            return Step._make(array.copy() for array in self._games.out)
        if self._views is None:
            self._views = Step._make(array.view() for array in self._games.out)
            for view in self._views:
                view.flags.writeable = False
        return self._views

    def _spread(self, seed: int) -> Array:
        offsets = np.arange(self._num_games, dtype=np.uint64) * _SEED_STRIDE
        return offsets + np.uint64(check_seed(seed))

    def _choose_seeds(self, seeds: Any, seed: int | None) -> Array:
        if seeds is None:
            if seed is not None:
                return self._spread(seed)
            if self._started:
                return following_seeds(self.seeds)
            # Drawn only now, so that copies of a new batch part.
            return self._spread(fresh_seed() if self._first_seed is None else self._first_seed)
        if seed is not None:
            raise InputError("give seeds or seed, not both")
        seeds = from_torch(seeds)
        if np.shape(seeds) != (self._num_games,):
            raise InputError(
                f"seeds must hold one seed for each of the {self._num_games} games, "
                f"not {shown(seeds)}"
            )
        if isinstance(seeds, np.ndarray) and seeds.dtype.kind in "iu" and seeds.min() >= 0:
            return seeds.astype(np.uint64)
        return np.array([check_seed(one) for one in seeds], np.uint64)

    def _load(self, positions: Sequence[object], seeds: Array, chosen: Array, reseed: bool) -> None:
        if not isinstance(positions, Sequence) or len(positions) != self._num_games:
            raise InputError(f"positions must be a list of {self._num_games}, one for each game")
        records = {}
        for game in np.flatnonzero(chosen).tolist():
            try:
                config, seed = self._config_of(game), int(seeds[game])
                records[game] = read_position(positions[game], config, seed, reseed=reseed)
            except InputError as error:
                raise InputError(f"game {game}: {error}") from None
        for game, record in records.items():  # only now, so that a bad one changes nothing
            self._games.records[game] = record[0]
        self._games.refresh(chosen)

    def _check_seats(self, seats: ArrayLike) -> Array:
        chosen, last = np.asarray(from_torch(seats)), self._config.num_players - 1
        well_formed = chosen.dtype.kind in "iu" and chosen.shape in ((), (self._num_games,))
        if not well_formed or chosen.min() < 0 or chosen.max() > last:
            raise InputError(
                f"seats must be an integer from 0 to {last}, or one for each of the "
                f"{self._num_games} games, not {shown(seats)}"
            )
        return np.full(self._num_games, chosen, np.int64)

    def _check_where(self, where: ArrayLike | None) -> Array:
        if where is None:
            return self._games.everyone
        chosen = np.array(from_torch(where))
        if chosen.dtype != bool or chosen.shape != (self._num_games,):
            raise InputError(
                f"where must hold one boolean for each of the {self._num_games} games, "
                f"not {chosen.dtype} of shape {chosen.shape}"
            )
        return chosen

    def _check_actions(self, actions: Any, moving: Array) -> Array:
        # Anything but an array is read item by item: NumPy would turn True or 1.0 into 1.
        given = np.asarray(from_torch(actions), dtype=None if hasattr(actions, "dtype") else object)
        if given.shape != (self._num_games,):
            raise IllegalActionError(
                f"actions must hold one integer for each of the {self._num_games} games, "
                f"not have the shape {given.shape}"
            )
        checked = as_integers(given)
        out = self._games.out
        game = kernels.first_illegal(checked, moving, out.action_mask)
        if game >= 0:
            view = View.of(out.observation[game], out.action_mask[game])
            cause = illegal_action_message(given[game], view, self._config)
            raise IllegalActionError(f"game {game}: {cause}")
        return checked


class MixedBatch(BatchEnv):
    """Games at one table size, each under rules of its own. Its `config` is the first game's."""

    def __init__(self, configs: Sequence[GameConfig], seed: int) -> None:
        super().__init__(len(configs), seed, copy=False, config=configs[0])
        self.configs = configs
        for game, config in enumerate(configs):
            if config is not configs[0]:
                self._games.records[game] = new_records(1, config)[0]

    def _config_of(self, game: int) -> GameConfig:
        return self.configs[game]


@functools.cache
def _worker(process_id: int, number: int) -> SimpleQueue[Any]:
    """The queue of a thread of this process, since threads do not survive a fork."""
    jobs: SimpleQueue[Any] = SimpleQueue()

    def serve() -> None:
        while True:
            _run(*jobs.get())

    threading.Thread(target=serve, name=f"zwijn-{number}", daemon=True).start()
    return jobs


def _run(job: Callable[[], None], outcomes: SimpleQueue[Exception | None]) -> None:
    try:
        job()
        outcomes.put(None)
    except Exception as error:
        outcomes.put(error)


def _run_together(jobs: Sequence[Callable[[], None]]) -> None:
    """The first runs in this thread. An executor's futures would take as long as these jobs."""
    outcomes: SimpleQueue[Exception | None] = SimpleQueue()
    for number, job in enumerate(jobs[1:]):
        _worker(os.getpid(), number).put((job, outcomes))
    try:
        jobs[0]()
    finally:
        errors = [outcomes.get() for _ in jobs[1:]]
    for error in filter(None, errors):
        raise error
