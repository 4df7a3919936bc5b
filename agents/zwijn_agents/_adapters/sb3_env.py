"""Stable-Baselines3's vector environment, as one batch."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from zwijn_agents._adapters.seat import LEARNER, OnIllegal, Opponents, Seat
from zwijn_agents._seeds import Purpose, derive_seed
from zwijn_env import GameConfig, InputError, layout
from zwijn_env._internal import RENDER_FPS, RENDER_MODES, Array, Renderer
from zwijn_env.actions import NUM_ACTIONS


class ZwijnVecEnv(VecEnv):
    """Many of `Zwijn-v0`, with the masks that MaskablePPO asks for.

    A match that ends restarts in the same step. Only then does its info hold anything: the
    library's "terminal_observation", and "score", "round", "forfeited" and "win".
    """

    def __init__(
        self,
        num_envs: int,
        *,
        opponent: Opponents = "greedy",
        on_illegal: OnIllegal = "forfeit",
        render_mode: str | None = None,
        render_seat: int | None = LEARNER,
        render_names: Sequence[str] | None = None,
        config: GameConfig | None = None,
        **options: Any,
    ) -> None:
        self._seat = Seat(num_envs, opponent, on_illegal, config, options)
        self.config = self._seat.config
        self._renderer = Renderer(self.config.num_players, render_mode, render_seat, render_names)
        self.render_mode, self.render_seat = render_mode, render_seat
        self._actions = np.zeros(num_envs, np.int64)
        super().__init__(
            num_envs, layout.observation_space(), gymnasium.spaces.Discrete(NUM_ACTIONS)
        )
        self.metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}

    def reset(self) -> Array:
        # The library seeds its games with seed, seed + 1, ..., which would give the runs of two
        # neighbouring seeds nearly the same deals.
        seed = self._seeds[0]
        positions: list[Any] = [options.get("position") for options in self._options]
        if None in positions and any(positions):
            raise InputError("give a position for every game, or for none")
        self._seat.reset(
            None if seed is None else derive_seed(seed, Purpose.TRAINING_DEALS),
            positions=positions if any(positions) else None,
        )
        self._reset_seeds()
        self._reset_options()
        if self.render_mode == "human":
            self.render()
        return self._seat.observations()

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        rewards, ended = self._seat.play(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if ended.any():
            last, facts = self._seat.observations(), self._seat.facts()
            for game in np.flatnonzero(ended):
                infos[game] = {name: values[game].item() for name, values in facts.items()}
                infos[game]["terminal_observation"] = last[game].copy()
                infos[game]["TimeLimit.truncated"] = False
            self._seat.reset(where=ended)
        if self.render_mode == "human":
            self.render()
        return self._seat.observations(), rewards.astype(np.float32), ended, infos

    def action_masks(self) -> Array:
        """[num_envs, 276], true for the legal actions."""
        return self._seat.masks().view(bool)

    def close(self) -> None:
        self._renderer.close()

    def render(self, mode: str | None = None) -> Any:
        """The first game alone, since hundreds of tiles would show nothing."""
        return self._render(0)

    def get_images(self) -> Sequence[Array | None]:
        if self.render_mode != "rgb_array":
            return [None] * self.num_envs
        return [self._render(game) for game in range(self.num_envs)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * len(self._chosen(indices))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if len(self._chosen(indices)) != self.num_envs:
            raise InputError("the games share one object, so an attribute is set for all of them")
        setattr(self, attr_name, value)

    def env_method(
        self,
        method_name: str,
        *method_args: Any,
        indices: VecEnvIndices = None,
        **method_kwargs: Any,
    ) -> list[Any]:
        if method_name == "action_masks":
            return list(self.action_masks()[self._chosen(indices)])
        if method_name == "render":
            return [self._render(game) for game in self._chosen(indices)]
        raise AttributeError(f"a game offers action_masks and render, not {method_name!r}")

    def env_is_wrapped(self, wrapper_class: type[Any], indices: VecEnvIndices = None) -> list[bool]:
        return [False] * len(self._chosen(indices))

    def _render(self, game: int) -> Any:
        fps = self.metadata["render_fps"]
        return self._seat.render(game, self._renderer, self.render_mode, self.render_seat, fps)

    def _chosen(self, indices: VecEnvIndices) -> Sequence[int]:
        return list(self._get_indices(indices))
