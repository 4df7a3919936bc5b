"""Gymnasium's vector environment, as one batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from zwijn_agents._adapters.seat import LEARNER, OnIllegal, Opponents, Seat
from zwijn_env import GameConfig, layout
from zwijn_env._internal import RENDER_FPS, RENDER_MODES, Array, Renderer, check_choice
from zwijn_env.actions import NUM_ACTIONS


class SingleSeatVectorEnv(VectorEnv[Array, Array, Array]):
    """Many of `Zwijn-v0`. The step after a match's last ignores its action, and starts the next."""

    metadata = {  # noqa: RUF012
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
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
        self._ended = np.zeros(num_envs, bool)
        self.config = self._seat.config
        self._renderer = Renderer(self.config.num_players, render_mode, render_seat, render_names)
        self.num_envs, self.render_mode, self.render_seat = num_envs, render_mode, render_seat
        self.single_observation_space = layout.observation_space()
        self.single_action_space = Discrete(NUM_ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """`seed` is one for all games, or a list. The options are "position" and "reset_mask"."""
        where, position = (options or {}).get("reset_mask"), (options or {}).get("position")
        positions = None if position is None else [position] * self.num_envs
        if isinstance(seed, Sequence | np.ndarray):
            self._seat.reset(seeds=seed, positions=positions, where=where)
        else:
            self._seat.reset(seed, positions=positions, where=where)
            super().reset(seed=None if seed is None else int(seed))
        self._ended[slice(None) if where is None else where] = False
        if self.render_mode == "human":
            self.render()
        return self._seat.observations(), self._infos()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        restarting = self._ended
        rewards, ended = self._seat.play(actions, ~restarting)
        if restarting.any():
            self._seat.reset(where=restarting)
        self._ended = ended.copy()
        if self.render_mode == "human":
            self.render()
        return self._seat.observations(), rewards, ended, np.zeros_like(ended), self._infos()

    def action_masks(self) -> Array:
        """[num_envs, 276], true for the legal actions."""
        return self._seat.masks().view(bool)

    def call(self, name: str) -> tuple[Any, ...]:
        """One result for each game, as Gymnasium's own vector environments give."""
        check_choice("the name to call", name, ("action_masks", "render"))
        return tuple(getattr(self, name)())

    def render(self) -> tuple[Any, ...]:
        """One result for each game. The window shows the first game alone."""
        if self.render_mode == "human":
            self._render(0)
            return (None,) * self.num_envs
        return tuple(self._render(game) for game in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        self._renderer.close()

    def _render(self, game: int) -> Any:
        fps = self.metadata["render_fps"]
        return self._seat.render(game, self._renderer, self.render_mode, self.render_seat, fps)

    def _infos(self) -> dict[str, Any]:
        infos = self._seat.facts() | {"action_mask": self._seat.masks()}
        return infos | {f"_{name}": np.ones(self.num_envs, bool) for name in infos}
