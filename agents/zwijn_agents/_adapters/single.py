"""Gymnasium's `Zwijn-v0`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from zwijn_agents._adapters.core import SeatAdapter, observation_of, refuse_option
from zwijn_agents._adapters.opponents import Opponent
from zwijn_agents._adapters.seat import LEARNER
from zwijn_env import GameConfig
from zwijn_env._internal import OnIllegal, as_scalar, position_in, render_metadata
from zwijn_env.actions import NUM_ACTIONS


class SingleSeatEnv(SeatAdapter, gymnasium.Env[Any, Any]):
    """One match as seat 0 plays it. A reward is all that the seat earned since its last move."""

    metadata = render_metadata()

    def __init__(
        self,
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
        super().__init__(
            1,
            opponent,
            on_illegal,
            render_mode,
            render_seat,
            render_names,
            mask_in_observation,
            config,
            options,
        )
        self.observation_space = self._one_observation_space()
        self.action_space = gymnasium.spaces.Discrete(NUM_ACTIONS)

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
