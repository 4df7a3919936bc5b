"""Gymnasium's environment and its vector, and what Stable-Baselines3's shares with them."""

import difflib
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from zwijn_agents._gym.seat import LEARNER, Opponent, Seat
from zwijn_agents._players.game import choose_game
from zwijn_env import GameConfig, InputError, View, layout
from zwijn_env._internal import (
    OPTIONS,
    Adapter,
    Array,
    OnIllegal,
    OrderError,
    as_scalar,
    check_boolean,
    check_choice,
    check_seed,
    fresh_seed,
    from_torch,
    position_in,
    render_metadata,
    shown,
)
from zwijn_env.actions import NUM_ACTIONS

_SETTINGS = ("opponent", "on_illegal", "render_mode", "render_seat", "render_names")
_MODES = [mode.value for mode in AutoresetMode]
_WRAPPERS_METHODS = ("get_wrapper_attr", "set_wrapper_attr")
_GIVEN_GENERATOR = -1  # Gymnasium's `np_random_seed` once `np_random` has been assigned


def refuse_option(name: str) -> None:
    """As an attribute, an option of the game would be accepted and do nothing."""
    if name in OPTIONS or name == "mask_in_observation":
        raise InputError(f"{name} cannot change in an environment; make a new one")


def observation_of(game: int | np.intp, observations: Any) -> Any:
    """One game's part of a batch, as a copy that does not keep the whole batch alive."""
    if isinstance(observations, dict):
        return {key: rows[game].copy() for key, rows in observations.items()}
    return observations[game].copy()


class SeatAdapter(Adapter):
    """Some games as the learner plays them, with Gymnasium's seeding and a vector's attributes."""

    _np_random: np.random.Generator | None = None
    _np_random_seed: Any = None

    def __init__(
        self,
        num_envs: int,
        *,
        opponent: Opponent = "greedy",
        on_illegal: OnIllegal = "forfeit",
        render_mode: str | None = None,
        render_seat: int | None = LEARNER,
        render_names: Sequence[str] | None = None,
        mask_in_observation: bool = False,
        config: GameConfig | None = None,
        **options: Any,
    ) -> None:
        if config is None:  # an opponent brings its game, but the reward is the learner's own
            options.setdefault("reward", GameConfig.reward)
        named = opponent if isinstance(opponent, list | tuple) else [opponent]
        game = choose_game(named, config, options)
        Adapter.__init__(self, game, on_illegal, render_mode, render_seat, render_names)
        self._mask_in_observation = check_boolean("mask_in_observation", mask_in_observation)
        self._seat = Seat(num_envs, opponent, game)
        self._games = range(self._seat.batch.num_games)
        self._first_seeds: list[int] = []  # by game, from which its matches follow
        self._notes: dict[str, dict[int, Any]] = {}  # the user's own attributes, by game
        self._declare_spaces(self._one_observation_space(), spaces.Discrete(NUM_ACTIONS))

    def _declare_spaces(self, observations: spaces.Space[Any], actions: spaces.Space[Any]) -> None:
        """Those of one game, as this library wants them."""
        self.observation_space, self.action_space = observations, actions

    def __setattr__(self, name: str, value: Any) -> None:
        if type(self).__module__.startswith("zwijn_"):  # a subclass may use any name
            refuse_option(name)
        super().__setattr__(name, value)

    @property
    def mask_in_observation(self) -> bool:
        """Whether an observation is PettingZoo's dict, instead of the plain vector."""
        return self._mask_in_observation

    @property
    def opponent(self) -> Opponent:
        """The first game's. One that is assigned makes the next move, in every game."""
        opponent: Opponent = self._seat.given[0]
        return opponent

    @opponent.setter
    def opponent(self, opponent: Opponent) -> None:
        self._seat.seat_opponents(dict.fromkeys(self._games, opponent))

    @property
    def np_random(self) -> np.random.Generator:
        """Once one is assigned, each reset without a seed draws its seed from it."""
        if self._np_random is None:
            self._np_random = np.random.default_rng(self.np_random_seed)
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise InputError(f"np_random must be a NumPy Generator, not {shown(generator)}")
        self._np_random, self._np_random_seed = generator, _GIVEN_GENERATOR

    @property
    def np_random_seed(self) -> Any:
        """The seed that was last given or drawn. `reset` replays the matches from it."""
        if self._np_random_seed is None:
            self._np_random_seed = fresh_seed()  # Gymnasium's own has more bits than a match's
        return self._np_random_seed

    def action_masks(self) -> NDArray[np.bool_]:
        """[num_envs, 276], true for the legal actions."""
        return self._seat.masks().view(bool)

    def _reset(self, seed: Any, positions: Sequence[Any], where: Array | None = None) -> None:
        """`seed` is one or a list, and `positions` a list. None may stand for any of them."""
        seat, seeds = self._seat, self._read_seeds(seed)
        drawn, is_whole = None, where is None or not seat.started
        if is_whole and (seeds is None or (isinstance(seeds, list) and None in seeds)):
            if self._np_random_seed == _GIVEN_GENERATOR:
                drawn = int(self.np_random.integers(2**64, dtype=np.uint64))
            elif not seat.started:  # only now, so that copies of a new environment part
                drawn = self.np_random_seed
        seat.reset(seeds, positions=positions, where=where, afresh=drawn)
        if seeds is not None or drawn is not None:
            latest = seat.batch.seeds.tolist()
            for game in () if where is None else np.flatnonzero(~where):
                latest[game] = self._first_seeds[game]
            self._first_seeds = latest
        if seeds is not None:
            self._np_random_seed = tuple(self._first_seeds) if isinstance(seeds, list) else seeds
            self._np_random = np.random.default_rng(self._np_random_seed)
        self._update_window()

    def _read_seeds(self, given: Any) -> int | list[int | None] | None:
        seed = as_scalar(from_torch(given))
        if isinstance(seed, str) or not isinstance(seed, Sequence | np.ndarray):
            return None if seed is None else check_seed(seed)
        if len(seed) != len(self._games):
            raise InputError(
                f"seed must be an integer, or a list with one for each of the {len(self._games)} "
                f"games, not {shown(given)}"
            )
        seeds = [None if one is None else check_seed(one) for one in seed]
        return None if seeds.count(None) == len(seeds) else seeds

    def _play(self, actions: Any, where: Array | None = None) -> tuple[Array, Array]:
        return self._seat.play(from_torch(actions), self._object_to, where)

    def _one_observation_space(self) -> spaces.Space[Any]:
        if not self._mask_in_observation:
            return layout.observation_space()
        mask = spaces.Box(0, 1, (NUM_ACTIONS,), np.int8)
        return spaces.Dict({"observation": layout.observation_space(), "action_mask": mask})

    def _observations(self) -> Any:
        """Of all games, in new arrays."""
        vectors = self._seat.observations()
        if not self._mask_in_observation:
            return vectors
        return {"observation": vectors, "action_mask": self._seat.masks()}

    def _look(self, game: int, seat: int) -> tuple[View, dict[str, Any], int | None]:
        batch, forfeiter = self._seat.batch, LEARNER if self._seat.forfeited[game] else None
        return View.of(batch.observe(seat)[game]), batch.get_position(game), forfeiter

    def _infos(self, games: Array, ended: bool) -> list[dict[str, Any]]:
        """The infos of those games, each as a single environment gives it."""
        facts = self._seat.facts(games, ended)
        columns = [[*map(np.copy, c)] if c.ndim > 1 else c.tolist() for c in facts.values()]
        return [dict(zip(facts, row, strict=True)) for row in zip(*columns, strict=True)]

    def _get(self, name: str, games: Sequence[int]) -> list[Any]:
        """An attribute, as each of those games has it."""
        if name == "opponent":
            return [self._seat.given[game] for game in games]
        if name == "np_random_seed" and self._first_seeds:
            return [self._first_seeds[game] for game in games]
        notes = self._notes.get(name, {})
        return [notes[game] if game in notes else getattr(self, name) for game in games]

    def _set(self, name: str, by_game: Mapping[int, Any]) -> None:
        """Each game has its own opponent and the user's own attributes. The rest is shared."""
        values = list(by_game.values())
        for_all = len(values) == len(self._games) and all(
            value is values[0] or (isinstance(value, str | int) and value == values[0])
            for value in values
        )
        refuse_option(name)
        if name == "opponent":
            self._seat.seat_opponents(by_game)
        elif name in (*_SETTINGS, "metadata", "np_random"):
            if not for_all:
                raise InputError(f"the games share {name}, so it is set alike for all of them")
            setattr(self, name, values[0])
        elif hasattr(self, name) and name not in self._notes:
            raise InputError(f"{name} cannot change in an environment; make a new one")
        elif meant := difflib.get_close_matches(name, _SETTINGS, n=1, cutoff=0.85):
            raise InputError(f"setting {name!r} would do nothing; did you mean {meant[0]!r}?")
        else:
            self._notes.setdefault(name, {}).update(by_game)
            if for_all:
                setattr(self, name, values[0])

    def _call(self, name: str, games: Sequence[int], /, *args: Any, **keywords: Any) -> list[Any]:
        """A single environment's method, in each of those games."""

        def set_wrapper_attr(name: str, value: Any, *, force: bool = True) -> list[bool]:
            if is_set := force or hasattr(self, name):
                self._set(name, dict.fromkeys(games, value))
            return [is_set] * len(games)

        methods: dict[str, Any] = {
            "action_masks": lambda: list(self._seat.masks(np.array(games, int)).view(bool)),
            "render": lambda: [self._render(game) for game in games],
            "get_wrapper_attr": lambda name: self._get(name, games),
            "has_wrapper_attr": lambda name: [hasattr(self, name)] * len(games),
            "set_wrapper_attr": set_wrapper_attr,
        }
        if name not in methods:
            raise AttributeError(f"a game offers {', '.join(methods)}, and not {name!r}")
        return list(methods[name](*args, **keywords))


class SingleSeatEnv(SeatAdapter, gymnasium.Env[Any, Any]):
    """One match as seat 0 plays it. A reward is all that the seat earned since its last move."""

    metadata = render_metadata()

    def __init__(self, **options: Any) -> None:
        super().__init__(1, **options)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._reset(seed, [position_in(options)])
        return observation_of(0, self._observations()), self._info(False)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = np.empty(1, object)  # so that whatever was given is judged as it is
        actions[0] = as_scalar(action)
        rewards, ended = self._play(actions)
        self._update_window()
        over = bool(ended[0])
        observation = observation_of(0, self._observations())
        return observation, float(rewards[0]), over, False, self._info(over)

    def action_masks(self) -> NDArray[np.bool_]:
        """The legal actions, under the name that MaskablePPO asks for."""
        mask: NDArray[np.bool_] = self._seat.masks()[0].view(bool)
        return mask

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        refuse_option(name)  # or a wrapper would keep it
        return super().set_wrapper_attr(name, value, force=force)

    def render(self) -> Any:
        return self._render()

    def close(self) -> None:
        self._renderer.close()

    def _info(self, ended: bool) -> dict[str, Any]:
        return self._infos(np.zeros(1, int), ended)[0]


class SingleSeatVectorEnv(SeatAdapter, VectorEnv[Any, Array, Array]):
    """Many of `Zwijn-v0`. By default the step after a match's last starts the next one."""

    metadata = render_metadata() | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        super().__init__(num_envs, **options)
        check_choice("autoreset_mode", getattr(autoreset_mode, "value", autoreset_mode), _MODES)
        self._mode = self.metadata["autoreset_mode"] = AutoresetMode(autoreset_mode)
        self._ended = np.zeros(self.num_envs, bool)

    def _declare_spaces(self, observations: spaces.Space[Any], actions: spaces.Space[Any]) -> None:
        self.num_envs = len(self._games)
        self.single_observation_space, self.single_action_space = observations, actions
        self.observation_space = batch_space(observations, self.num_envs)
        self.action_space = batch_space(actions, self.num_envs)

    @property
    def autoreset_mode(self) -> AutoresetMode:
        return self._mode

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """`seed` is one for all games, or a list. The options are "position" and "reset_mask"."""
        position, mask = position_in(options), (options or {}).get("reset_mask")
        where = None if mask is None else np.array(from_torch(mask))
        self._reset(seed, [position] * self.num_envs, where)
        restarted = np.ones(self.num_envs, bool) if where is None else where
        self._ended &= ~restarted
        return self._observations(), _marked(self._seat.facts(), restarted)

    def step(self, actions: Array) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        seat, restarting = self._seat, self._ended
        if self._mode is AutoresetMode.DISABLED and restarting.any():
            raise OrderError(
                f"game {restarting.argmax()} has ended, and autoreset is disabled: call "
                "reset(options={'reset_mask': ...}) first"
            )
        rewards, ended = self._play(actions, ~restarting)
        self._ended, infos = ended.copy(), {}
        if ended.any() and self._mode is AutoresetMode.SAME_STEP:
            infos = self._final_infos(ended)
            restarting, self._ended = ended, np.zeros_like(ended)
        elif ended.any():
            infos = _marked({"is_success": seat.facts(ended=True)["is_success"]}, ended)
        if restarting.any():
            seat.reset(where=restarting)
        self._update_window()
        infos |= _marked(seat.facts(), np.ones_like(ended))
        return self._observations(), rewards, ended, np.zeros_like(ended), infos

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each game's attribute of that name, or for a method its result."""
        if name in ("observation_space", "action_space"):
            name = f"single_{name}"
        if inspect.ismethod(getattr(self, name, None)) or name in _WRAPPERS_METHODS:
            return tuple(self._call(name, self._games, *args, **kwargs))
        return tuple(self._get(name, self._games))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """One value for all games, or a list or tuple with one for each."""
        each = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(each) != self.num_envs:
            raise InputError(
                f"a list must hold one value for each of the {self.num_envs} games, not {len(each)}"
            )
        self._set(name, dict(enumerate(each)))

    def render(self) -> tuple[Any, ...]:
        """One result for each game. The window shows the first game alone."""
        if self.render_mode == "human":
            self._render(0)
            return (None,) * self.num_envs
        return tuple(self._render(game) for game in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        self._renderer.close()

    def _final_infos(self, ended: Array) -> dict[str, Any]:
        observations, last = self._observations(), np.full(self.num_envs, None, object)
        for game in np.flatnonzero(ended):
            last[game] = observation_of(game, observations)
        facts = self._seat.facts(ended=True)
        for values in facts.values():
            values[~ended] = 0
        return _marked({"final_obs": last, "final_info": _marked(facts, ended)}, ended)


def _marked(infos: dict[str, Any], games: Array) -> dict[str, Any]:
    """Beside each entry, Gymnasium's mark of the games for which it holds."""
    return infos | {f"_{name}": games.copy() for name in infos}
