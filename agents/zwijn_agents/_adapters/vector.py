"""Gymnasium's vector environment, as one batch."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from zwijn_agents._adapters.core import SeatAdapter, observation_of
from zwijn_agents._adapters.opponents import Opponent
from zwijn_agents._adapters.seat import LEARNER
from zwijn_env import GameConfig, InputError
from zwijn_env._internal import (
    Array,
    OnIllegal,
    OrderError,
    check_choice,
    from_torch,
    position_in,
    render_metadata,
)
from zwijn_env.actions import NUM_ACTIONS

_MODES = [mode.value for mode in AutoresetMode]
_WRAPPERS_METHODS = ("get_wrapper_attr", "set_wrapper_attr")


class SingleSeatVectorEnv(SeatAdapter, VectorEnv[Any, Array, Array]):
    """Many of `Zwijn-v0`. By default the step after a match's last starts the next one."""

    metadata = render_metadata() | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        *,
        opponent: Opponent = "greedy",
        on_illegal: OnIllegal = "forfeit",
        render_mode: str | None = None,
        render_seat: int | None = LEARNER,
        render_names: Sequence[str] | None = None,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        mask_in_observation: bool = False,
        config: GameConfig | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            num_envs,
            opponent,
            on_illegal,
            render_mode,
            render_seat,
            render_names,
            mask_in_observation,
            config,
            options,
        )
        check_choice("autoreset_mode", getattr(autoreset_mode, "value", autoreset_mode), _MODES)
        self._mode = self.metadata["autoreset_mode"] = AutoresetMode(autoreset_mode)
        self.num_envs = len(self._games)
        self._ended = np.zeros(self.num_envs, bool)
        self.single_observation_space = self._one_observation_space()
        self.single_action_space = Discrete(NUM_ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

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

    def action_masks(self) -> Array:
        """[num_envs, 276], true for the legal actions."""
        return self._seat.masks().view(bool)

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
