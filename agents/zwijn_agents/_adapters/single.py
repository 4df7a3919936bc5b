"""Gymnasium's `Zwijn-v0`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from zwijn_agents._adapters.seat import LEARNER, OnIllegal, Opponents, Seat
from zwijn_env import GameConfig, layout
from zwijn_env._internal import RENDER_FPS, RENDER_MODES, Renderer
from zwijn_env.actions import NUM_ACTIONS


class SingleSeatEnv(gymnasium.Env[NDArray[Any], Any]):
    """One match as seat 0 plays it. A reward is all that the seat earned since its last move."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(
        self,
        *,
        opponent: Opponents = "greedy",
        on_illegal: OnIllegal = "forfeit",
        render_mode: str | None = None,
        render_seat: int | None = LEARNER,
        render_names: Sequence[str] | None = None,
        config: GameConfig | None = None,
        **options: Any,
    ) -> None:
        self._seat = Seat(1, opponent, on_illegal, config, options)
        self.config = self._seat.config
        self._renderer = Renderer(self.config.num_players, render_mode, render_seat, render_names)
        self.render_mode, self.render_seat = render_mode, render_seat
        self.observation_space = layout.observation_space()
        self.action_space = gymnasium.spaces.Discrete(NUM_ACTIONS)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        position = (options or {}).get("position")
        self._seat.reset(seed, positions=None if position is None else [position])
        super().reset(seed=None if seed is None else int(seed))
        if self.render_mode == "human":
            self.render()
        return self._seat.observations()[0], self._info()

    def step(self, action: Any) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        actions = np.empty(1, object)  # so that whatever was given is judged as it is
        actions[0] = action
        rewards, ended = self._seat.play(actions)
        if self.render_mode == "human":
            self.render()
        return self._seat.observations()[0], float(rewards[0]), bool(ended[0]), False, self._info()

    def action_masks(self) -> NDArray[np.bool_]:
        """The legal actions, under the name that MaskablePPO asks for."""
        mask: NDArray[np.bool_] = self._seat.masks()[0].view(bool)
        return mask

    def render(self) -> Any:
        fps = self.metadata["render_fps"]
        return self._seat.render(0, self._renderer, self.render_mode, self.render_seat, fps)

    def close(self) -> None:
        self._renderer.close()

    def _info(self) -> dict[str, Any]:
        facts = {name: values.item() for name, values in self._seat.facts().items()}
        return facts | {"action_mask": self._seat.masks()[0]}
