"""One way to load any agent."""

import importlib
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from zwijn_agents._files import PathLike
from zwijn_agents._players.base import Agent, MemoryAgent
from zwijn_agents._players.scripted import ExpertAgent, GreedyAgent, RandomAgent
from zwijn_agents._weights import CHAMPION, CHAMPION_NAMES, find_checkpoint
from zwijn_env import GameConfig
from zwijn_env._internal import check_integer, check_seed, make_config, shown, suggest

AgentLike: TypeAlias = PathLike | Agent | MemoryAgent

# A bare name means the latest version.
_SCRIPTED: dict[str, Callable[[int | None], Agent]] = {
    "random": RandomAgent,
    "greedy": GreedyAgent,
    "expert": ExpertAgent,
    "expert-v0": ExpertAgent,
}
_LATEST = {"expert": "expert-v0", "champion": "champion-v0"}
_BUILT_IN = (*_SCRIPTED, *CHAMPION_NAMES, "search")
_SEARCH = re.compile(r"search(?::(.*))?", re.IGNORECASE)
_SB3_PREFIX = "sb3:"
_FACTORY = re.compile(r"([^\W\d]\w*(?:\.\w+)*):([^\W\d]\w*(?:\.\w+)*)")
_ACTING_METHODS = ("act", "act_batch", "act_with_memory", "act_batch_with_memory")


def load_agent(spec: PathLike, seed: int | None = None, config: GameConfig | None = None) -> Any:
    """An agent, from a built-in's name, a checkpoint file, a run's folder or "module:factory".

    "sb3:model.zip" loads a Stable-Baselines3 model, which runs any code in that file.
    `seed` fixes the agent's own random choices, and `config` tells it the house rules.
    """
    seed = None if seed is None else check_seed(seed)
    full_config = make_config(config, {})
    if not isinstance(spec, str | os.PathLike) or spec == "":
        raise ValueError(f"an agent is given by a name or a path, not by {shown(spec)}")
    name = os.fspath(spec)
    if isinstance(spec, str) and name.lower() in _SCRIPTED:
        return _SCRIPTED[name.lower()](seed)
    if isinstance(spec, str) and (search := _SEARCH.fullmatch(name)):
        return _load_search(search[1], config, seed)
    if name.lower().startswith(_SB3_PREFIX):
        from zwijn_agents._players.sb3_model import Sb3Agent  # imports torch

        return Sb3Agent(Path(name[len(_SB3_PREFIX) :]).expanduser())
    if name.lower().endswith(".zip") and os.path.isfile(name):
        raise ValueError(
            f"{name} is not a checkpoint of ours. If it is a Stable-Baselines3 model that you "
            f"trust, give it as {_SB3_PREFIX}{name}: loading that format runs code"
        )
    if os.path.exists(path := find_checkpoint(spec)):
        return _load_network(path, name, config)
    if factory := _FACTORY.fullmatch(name):
        return _call_factory(factory[1], factory[2], full_config, seed)
    raise ValueError(
        f"no agent, file or folder is called {name!r}; {suggest(name, _BUILT_IN)} "
        "(or give a run's folder, a checkpoint file or module:factory)"
    )


def is_built_in(name: PathLike) -> bool:
    return isinstance(name, str) and name.lower() in _BUILT_IN


def versioned(name: PathLike) -> PathLike:
    """The name that will mean the same agent in later releases."""
    return _LATEST.get(name.lower(), name) if isinstance(name, str) else name


def resolve_agent(agent: AgentLike, seed: int | None, config: GameConfig) -> tuple[str, Any]:
    """The name and the agent, for a live agent or anything that `load_agent` takes."""
    if isinstance(agent, str | os.PathLike):
        return os.fspath(agent), load_agent(agent, seed, config)
    _check_agent(agent, shown(agent))
    return str(getattr(agent, "name", type(agent).__name__)), agent


def _load_network(path: Path, name: str, config: GameConfig | None) -> Agent:
    from zwijn_agents._players.neural import NeuralAgent, load_for_play  # imports torch

    return NeuralAgent(load_for_play(path, name, config).policy)


def _load_search(effort: str | None, config: GameConfig | None, seed: int | None) -> Agent:
    from zwijn_agents._players.neural import load_for_play  # imports torch
    from zwijn_agents._players.search import DEFAULT_SAMPLES, MAX_SAMPLES, SearchAgent

    given = DEFAULT_SAMPLES if effort is None else int(effort) if effort.isdecimal() else effort
    samples = check_integer("the samples of search:N", given, 2, MAX_SAMPLES)
    return SearchAgent(load_for_play(CHAMPION, "search", config), samples, seed)


def _check_agent(agent: object, name: str) -> None:
    if isinstance(agent, type):
        raise ValueError(f"{agent.__name__} is a class; give an instance of it as the agent")
    if not any(hasattr(agent, method) for method in _ACTING_METHODS):
        raise ValueError(f"{name} is not an agent: it needs a method act(observation)")
    if any(hasattr(agent, method) for method in _ACTING_METHODS[2:]) != hasattr(
        agent, "new_memory"
    ):
        raise ValueError(f"{name} needs both new_memory() and act_with_memory(), or neither")


def _call_factory(module: str, attribute: str, config: GameConfig, seed: int | None) -> Any:
    name = f"{module}:{attribute}"
    try:
        factory: Any = importlib.import_module(module)
        for part in attribute.split("."):
            factory = getattr(factory, part)
        agent = factory(config=config, seed=seed)
    except Exception as error:
        raise ValueError(
            f"cannot load the agent {name}, which is called as {attribute}(config=..., seed=...): "
            f"{type(error).__name__}: {error}"
        ) from error
    _check_agent(agent, f"what {name} returned")
    whole = hasattr(agent, "new_memory") or (hasattr(agent, "act") and hasattr(agent, "act_batch"))
    return agent if whole else Completed(agent)


class Completed:
    """A user's agent with whichever of `act` and `act_batch` it lacks."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # copying asks for these before there is an agent
            raise AttributeError(name)
        return getattr(self._agent, name)

    def act(self, observation: Mapping[str, Any]) -> Any:
        if hasattr(self._agent, "act"):
            return self._agent.act(observation)
        batch = (np.asarray(observation[key])[None] for key in ("observation", "action_mask"))
        return int(self._agent.act_batch(*batch)[0])

    def act_batch(self, observations: Any, action_masks: Any) -> Any:
        if hasattr(self._agent, "act_batch"):
            return self._agent.act_batch(observations, action_masks)
        rows = zip(observations, action_masks, strict=True)
        return np.array([self.act({"observation": row, "action_mask": mask}) for row, mask in rows])
