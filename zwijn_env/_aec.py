"""The PettingZoo environment. It makes the usual wrappers' checks itself, which is faster."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import AECEnv

from zwijn_env import layout
from zwijn_env._checks import InputError, check_choice, check_seed, is_integer, shown
from zwijn_env._config import ENV_VERSION, GameConfig, make_config
from zwijn_env._core.games import Games, following_seeds, fresh_seed
from zwijn_env._core.numbering import NUM_ACTIONS
from zwijn_env._illegal import IllegalActionError, illegal_action_message
from zwijn_env._picture.renderer import (
    RENDER_FPS,
    RENDER_MODES,
    Renderer,
    Rendering,
    warn_of_no_mode,
)
from zwijn_env._position import read_position, write_position
from zwijn_env._view import View

Observation: TypeAlias = dict[str, NDArray[Any]]
OnIllegal: TypeAlias = Literal["raise", "forfeit"]


class ZwijnEnv(AECEnv[str, Observation, Any]):
    """One match of Zwijntjeskermis. Game options are keywords, or a `config`.

    Renderings show every hand, or with `render_seat` only what that seat sees. "ansi" returns
    text, "rgb_array" returns a picture, and "human" shows that in a window after each reset and
    move. `render_names` gives each seat a name to show.
    """

    metadata = {  # noqa: RUF012
        "name": f"zwijn_v{ENV_VERSION}",
        "render_modes": RENDER_MODES,
        "is_parallelizable": False,
        "render_fps": RENDER_FPS,
    }

    def __init__(
        self,
        *,
        render_mode: str | None = None,
        render_seat: int | None = None,
        render_names: Sequence[str] | None = None,
        on_illegal: OnIllegal = "raise",
        config: GameConfig | None = None,
        **options: Any,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.config = make_config(config, options)
        self._renderer = Renderer(self.config.num_players, render_mode, render_seat, render_names)
        check_choice("on_illegal", on_illegal, ("raise", "forfeit"))
        self.render_mode, self.render_seat, self.on_illegal = render_mode, render_seat, on_illegal

        self.possible_agents = [f"player_{seat}" for seat in range(self.config.num_players)]
        self.action_spaces = {a: spaces.Discrete(NUM_ACTIONS) for a in self.possible_agents}
        self.observation_spaces = {a: _observation_space() for a in self.possible_agents}
        self.state_space = layout.state_space()
        self._games = Games(1, self.config)
        self._action = np.zeros(1, np.int64)
        self._started = False
        self._over = False
        self._forfeiter: int | None = None

    def observation_space(self, agent: str) -> spaces.Space[Observation]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start the match of `seed`, or else the next one; or go on from `options["position"]`."""
        games = self._games
        if seed is not None:
            match_seed = check_seed(seed)
        elif self._started:
            match_seed = int(following_seeds(games.records["seed"])[0])
        else:
            match_seed = fresh_seed()
        if not (options is None or isinstance(options, Mapping)):
            raise InputError(f"options must be a dict or None, not {shown(options)}")
        position = (options or {}).get("position")
        if position is None:
            games.start(np.array([match_seed], np.uint64), games.everyone)
        else:
            reseed = seed is not None
            games.records[:] = read_position(position, self.config, match_seed, reseed=reseed)
            games.refresh(games.everyone)

        self._started, self._over, self._forfeiter = True, False, None
        self.agents = list(self.possible_agents)
        self.agent_selection = self.agents[games.out.player[0]]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._rewards_are_zero = True
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self._write_infos()
        if self.render_mode == "human":
            self.render()

    def step(self, action: Any) -> None:
        games = self._running()
        if self._over:
            self._step_finished(action)
            return
        if type(action) is not int and isinstance(action, np.ndarray) and action.shape == ():
            action = action.item()
        out = games.out
        if not (is_integer(action) and 0 <= action < NUM_ACTIONS and out.action_mask[0, action]):
            self._refuse(action)
            return

        self._cumulative_rewards[self.agent_selection] = 0.0
        self._action[0] = action
        games.play(self._action, games.everyone, False)
        self.agent_selection = self.possible_agents[out.player.item()]
        if out.round_done.item():
            self._pay(out.rewards[0].tolist())
            self._write_infos()
            if out.done.item():
                self._finish()
        elif not self._rewards_are_zero:
            self.rewards = dict.fromkeys(self.agents, 0.0)
            self._rewards_are_zero = True
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> Observation:
        games = self._running()
        if agent == self.agent_selection and not self._over:
            out = games.out
            return {
                "observation": out.observation[0].copy(),
                "action_mask": out.action_mask[0].copy(),
            }
        if agent not in self.possible_agents:
            raise InputError(f"{shown(agent)} is not one of {', '.join(self.possible_agents)}")
        seat = np.array([self.possible_agents.index(agent)], np.int64)
        return {
            "observation": games.observe(seat)[0],
            "action_mask": np.zeros(NUM_ACTIONS, np.int8),
        }

    def state(self) -> NDArray[np.float32]:
        """For a critic: the observation of the seat to move, then every hand from that seat on."""
        state: NDArray[np.float32] = self._running().state()[0]
        return state

    def get_position(self) -> dict[str, Any]:
        """The whole game as plain JSON data. It shows every hand, so give it to no agent."""
        return write_position(self._running().records[0])

    def render(self) -> Rendering:
        if self.render_mode is None:
            warn_of_no_mode()
            return None
        observer = self.render_seat or 0
        view = View.of(self.observe(self.possible_agents[observer]))
        if self.render_seat is None:
            hands = dict(enumerate(self.get_position()["hands"]))
        else:
            hands = {observer: view.hand}
        fps = self.metadata["render_fps"]
        return self._renderer.render(
            self.render_mode, view, observer, hands, forfeiter=self._forfeiter, fps=fps
        )

    def close(self) -> None:
        """Close the window, if there is one."""
        self._renderer.close()

    def _running(self) -> Games:
        if not self._started:
            raise RuntimeError("call reset() first")
        return self._games

    def _step_finished(self, action: object) -> None:
        if not self.agents:
            warnings.warn("step() after the match has ended; call reset()", stacklevel=3)
        elif action is None:
            self._was_dead_step(None)
        else:
            raise IllegalActionError(
                f"the match is over, so {self.agent_selection} must step None, not {shown(action)}"
            )

    def _refuse(self, action: object) -> None:
        offender = self.agent_selection
        message = f"{offender}: {illegal_action_message(action, View.of(self.observe(offender)))}"
        if self.on_illegal == "raise":
            raise IllegalActionError(message)
        warnings.warn(f"{message}. The match is forfeited.", stacklevel=3)
        games = self._games
        games.records["over"] = True
        games.refresh(games.everyone)
        cost = self.config.forfeit_reward(int(games.records["round"][0]))
        self._cumulative_rewards[offender] = 0.0
        self._pay([cost if agent == offender else 0.0 for agent in self.agents])
        self._write_infos(offender)
        self._forfeiter = self.possible_agents.index(offender)
        self._finish()
        if self.render_mode == "human":
            self.render()

    def _pay(self, rewards: list[float]) -> None:
        self.rewards = dict(zip(self.agents, rewards, strict=True))
        self._rewards_are_zero = False
        self._accumulate_rewards()

    def _finish(self) -> None:
        self._over = True
        self.terminations = dict.fromkeys(self.agents, True)

    def _write_infos(self, offender: str | None = None) -> None:
        round_now = int(self._games.records["round"][0])
        self.infos = {
            agent: {"score": score, "round": round_now, "forfeited": int(agent == offender)}
            for agent, score in zip(self.agents, self._games.out.scores[0].tolist(), strict=True)
        }


def _observation_space() -> spaces.Space[Any]:
    mask = spaces.Box(0, 1, (NUM_ACTIONS,), np.int8)
    return spaces.Dict({"observation": layout.observation_space(), "action_mask": mask})
