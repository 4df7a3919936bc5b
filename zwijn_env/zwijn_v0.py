"""Version 0 of the environment. It makes the usual wrappers' checks itself, which is faster."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import AECEnv
from pettingzoo.utils.env import AECIterable

from zwijn_env import layout
from zwijn_env._adapter import Adapter, OnIllegal, position_in, render_metadata
from zwijn_env._checks import (
    IllegalActionError,
    InputError,
    OrderError,
    as_scalar,
    check_seed,
    is_integer,
    shown,
)
from zwijn_env._config import ENV_VERSION, GameConfig, make_config
from zwijn_env._core.games import Games, following_seeds, fresh_seed
from zwijn_env._core.moves import NUM_ACTIONS
from zwijn_env._picture.renderer import Rendering
from zwijn_env._position import read_position, write_position
from zwijn_env._view import View

__all__ = ["env", "raw_env"]

Observation: TypeAlias = dict[str, NDArray[Any]]


class _NotYetSet(OrderError, AttributeError):
    pass


class _SetByReset:
    """Stands in for an attribute until the first reset. `__getattr__` would slow every other."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, env: object, owner: type) -> NoReturn:
        raise _NotYetSet(f"{self._name} cannot be accessed before reset: call reset() first")


def _set_by_reset() -> Any:
    return _SetByReset()


class _Turns(AECIterable[str, Observation, Any]):
    def __iter__(self) -> Iterator[str]:  # type: ignore[override]
        env, left = self.env, as_scalar(self.max_iter)
        env._stepped = True
        while env.agents and left > 0:
            if not env._stepped:
                raise OrderError("need to call step() or reset() in a loop over `agent_iter`")
            env._stepped, left = False, left - 1
            yield env.agent_selection


class raw_env(Adapter, AECEnv[str, Observation, Any]):
    """One match of Zwijntjeskermis. Game options are keywords, or a `config`.

    Renderings show every hand, or with `render_seat` only what that seat sees. "ansi" returns
    text, "rgb_array" returns a picture, and "human" shows that in a window after each reset and
    move. `render_names` gives each seat a name to show.
    """

    metadata = {  # noqa: RUF012
        "name": f"zwijn_v{ENV_VERSION}",
        "is_parallelizable": False,
        **render_metadata(),
    }
    agents: list[str] = _set_by_reset()
    agent_selection: str = _set_by_reset()
    rewards: dict[str, float] = _set_by_reset()
    terminations: dict[str, bool] = _set_by_reset()
    truncations: dict[str, bool] = _set_by_reset()
    infos: dict[str, dict[str, Any]] = _set_by_reset()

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
        game = make_config(config, options)
        super().__init__(game, on_illegal, render_mode, render_seat, render_names)
        self.possible_agents = [f"player_{seat}" for seat in range(self.config.num_players)]
        self.action_spaces = {a: spaces.Discrete(NUM_ACTIONS) for a in self.possible_agents}
        self.observation_spaces = {a: _observation_space() for a in self.possible_agents}
        self.state_space = layout.state_space()
        self._games = Games(1, self.config)
        self._action = np.zeros(1, np.int64)
        self._started = False
        self._stepped = False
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
        position = position_in(options)
        if position is None:
            games.start(np.array([match_seed], np.uint64), games.everyone)
        else:
            reseed = seed is not None
            games.records[:] = read_position(position, self.config, match_seed, reseed=reseed)
            games.refresh(games.everyone)

        self._started, self._stepped, self._forfeiter = True, True, None
        self._skip_agent_selection: Any = None  # PettingZoo's note of the dead steps
        self.agents = list(self.possible_agents)
        self.agent_selection = self.agents[games.out.player[0]]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._rewards_are_zero = True
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self._note_facts()
        self._update_window()

    def agent_iter(self, max_iter: int = 2**63) -> AECIterable[str, Observation, Any]:
        self._running()
        return _Turns(self, max_iter)  # type: ignore[no-untyped-call]

    def step(self, action: Any) -> None:
        games, agent = self._running(), self.agent_selection
        self._stepped = True
        # A time limit ends a match through these two. After the last dead step they are empty.
        if self.terminations.get(agent, True) or self.truncations[agent]:
            self._step_dead(action)
            return
        if type(action) is not int:
            action = int(action) if isinstance(action, np.integer) else as_scalar(action)
        out = games.out
        is_number = type(action) is int or is_integer(action)
        if not (is_number and 0 <= action < NUM_ACTIONS and out.action_mask[0, action]):
            self._refuse(action)
            return

        self._cumulative_rewards[agent] = 0.0
        self._action[0] = action
        games.play(self._action, games.everyone, False)
        self.agent_selection = self.possible_agents[out.player.item()]
        if out.round_done.item():
            self._pay(out.rewards[0].tolist())
            self._note_facts()
            if out.done.item():
                self.terminations = dict.fromkeys(self.agents, True)
        else:
            self._write_infos()
            if not self._rewards_are_zero:
                self.rewards = dict.fromkeys(self.agents, 0.0)
                self._rewards_are_zero = True
        if self._render_mode == "human":
            self.render()

    def observe(self, agent: str) -> Observation:
        games = self._running()
        if agent == self.agent_selection and not (
            self.terminations.get(agent, True) or self.truncations[agent]
        ):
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
        return write_position(self._running().records[0], self._config)

    def render(self) -> Rendering:
        return self._render()

    def close(self) -> None:
        """Close the window, if there is one."""
        self._renderer.close()

    def _running(self) -> Games:
        if not self._started:
            raise OrderError("call reset() first")
        return self._games

    def _look(self, game: int, seat: int) -> tuple[View, dict[str, Any], int | None]:
        view = View.of(self.observe(self.possible_agents[seat]))
        return view, self.get_position(), self._forfeiter

    def _step_dead(self, action: object) -> None:
        if not self.agents:
            warnings.warn("step() after the match has ended; call reset()", stacklevel=3)
            return
        if action is not None:
            raise IllegalActionError(
                f"the match is over, so {self.agent_selection} must step None, not {shown(action)}"
            )
        # New objects, since PettingZoo deletes from them. No match goes on with a seat empty.
        self.agents, self.rewards = list(self.agents), dict(self.rewards)
        self.terminations = dict(self.terminations)
        self.truncations = {a: self.truncations[a] or not self.terminations[a] for a in self.agents}
        self.infos = {agent: dict(info) for agent, info in self.infos.items()}
        self._was_dead_step(None)

    def _refuse(self, action: object) -> None:
        games, offender = self._games, self.agent_selection
        self._object_to(action, f"{offender}: ", games.out.observation[0], games.out.action_mask[0])
        games.records["over"] = True
        games.refresh(games.everyone)
        cost = self.config.forfeit_reward(int(games.records["round"][0]))
        self._cumulative_rewards[offender] = 0.0
        self._pay([cost if agent == offender else 0.0 for agent in self.agents])
        self._note_facts(offender)
        self._forfeiter = self.possible_agents.index(offender)
        self.terminations = dict.fromkeys(self.agents, True)
        self._update_window()

    def _pay(self, rewards: list[float]) -> None:
        self.rewards = dict(zip(self.agents, rewards, strict=True))
        self._rewards_are_zero = False
        self._accumulate_rewards()

    def _note_facts(self, offender: str | None = None) -> None:
        round_now = int(self._games.records["round"][0])
        self._facts = [
            (agent, {"score": score, "round": round_now, "forfeited": int(agent == offender)})
            for agent, score in zip(self.agents, self._games.out.scores[0].tolist(), strict=True)
        ]
        self._write_infos()

    def _write_infos(self) -> None:
        """New ones for each step: callers keep them, and wrappers write in them."""
        self.infos = infos = {}
        for agent, facts in self._facts:
            infos[agent] = facts.copy()


def _observation_space() -> spaces.Space[Any]:
    mask = spaces.Box(0, 1, (NUM_ACTIONS,), np.int8)
    return spaces.Dict({"observation": layout.observation_space(), "action_mask": mask})


def env(**options: Any) -> raw_env:
    """Like `raw_env`, but an illegal move forfeits the match unless `on_illegal` says otherwise."""
    return raw_env(**{"on_illegal": "forfeit", **options})
