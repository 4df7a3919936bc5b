"""One way to load any agent."""

import contextlib
import importlib
import inspect
import os
import re
import sys
import warnings
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from zwijn_agents._common.errors import require
from zwijn_agents._common.numbers import read_integer
from zwijn_agents._common.signals import Signalled
from zwijn_agents._common.threads import survive_fork
from zwijn_agents._players.base import Agent, MemoryAgent
from zwijn_agents._players.neural import Network, network_agent
from zwijn_agents._players.numpy_networks import NumpyScorer
from zwijn_agents._players.programs import ProgramAgent, command_of
from zwijn_agents._players.runner import Player, Sb3Model, can_act, is_sb3_model
from zwijn_agents._players.scripted import ExpertAgent, GreedyAgent, RandomAgent
from zwijn_agents._players.search import DEFAULT_SAMPLES, MAX_SAMPLES, Lookahead, SearchAgent
from zwijn_agents._storage.checkpoints import POLICY_FILE, SCORERS, Checkpoint, read_checkpoint
from zwijn_agents._storage.files import PathLike, read_path
from zwijn_agents._weights import CHAMPIONS, LATEST_CHAMPION, find_checkpoint
from zwijn_env import GameConfig, InputError
from zwijn_env._internal import check_seed, make_config, shown, suggest

AgentLike: TypeAlias = PathLike | Agent | MemoryAgent | Sb3Model

# A bare name means the latest version.
_SCRIPTED: dict[str, Callable[[int | None], Agent]] = {
    "random": RandomAgent,
    "greedy": GreedyAgent,
    "expert": ExpertAgent,
    "expert-v0": ExpertAgent,
}
_LATEST = {"expert": "expert-v0", "champion": LATEST_CHAMPION}
_BUILT_IN = (*_SCRIPTED, *CHAMPIONS, "search")
_SEARCH = re.compile(r"search(?::(.*))?", re.IGNORECASE)
_SB3_PREFIX, _SB3_JOIN = "sb3:", "+"  # as sb3:model.zip+statistics.pkl
_SOURCE_FILE = re.compile(r"(.+\.py)(?::+(\w+))?", re.IGNORECASE)
_AGENT_FOLDERS: list[str] = []  # that agents' files have put on the path, the latest first
_FACTORY = re.compile(r"([^\W\d]\w*(?:\.\w+)*):([^\W\d]\w*(?:\.\w+)*)")


def load_agent(
    spec: PathLike | Sb3Model,
    seed: int | None = None,
    config: GameConfig | None = None,
    *,
    sample: bool = False,
) -> Any:
    """An agent, from a built-in's name, a checkpoint file, a run's folder or "module:factory".

    "ann.py" or "ann.py:Class" runs that file, and "exec:COMMAND" starts a program.
    "sb3:model.zip" loads a Stable-Baselines3 model, which runs any code in that file. If it needs
    the statistics of `VecNormalize`, they are found beside it, or named as "sb3:model.zip+FILE".
    Such a model in memory is taken too, and its agent follows it as it trains.
    `seed` fixes the agent's own random choices, and `config` tells it the rules, which are
    otherwise those of its run. With `sample`, a network draws its moves from its softmax.
    """
    seed = None if seed is None else check_seed(seed)
    survive_fork()
    full_config = make_config(config, {})
    config = None if config is None else full_config  # it may have been a dict
    if is_sb3_model(spec):
        return _as_agent(spec, sample, seed)
    if not isinstance(spec, str | os.PathLike) or spec == "":
        raise InputError(
            f"an agent is given by a name or a path, or as a Stable-Baselines3 model, not by "
            f"{shown(spec)}"
        )
    name = os.fspath(spec)
    if is_built_in(spec) and Path(name, POLICY_FILE).is_file():
        warnings.warn(f"{name} is the built-in player; for the run, write ./{name}", stacklevel=2)
    if isinstance(spec, str) and name.lower() in _SCRIPTED:
        return _SCRIPTED[name.lower()](seed)
    if isinstance(spec, str) and (search := _SEARCH.fullmatch(name)):
        given = DEFAULT_SAMPLES if search[1] is None else search[1]
        samples = read_integer("the samples of search:N", given, 2, MAX_SAMPLES)
        return SearchAgent(Lookahead("search", config), samples, seed)
    if files := sb3_files(name):
        from zwijn_agents._players.sb3 import saved_agent

        return saved_agent(files, sample, seed)
    if command_of(name):
        return ProgramAgent(name, full_config, seed)
    if file := agent_file(name):
        return _call_factory(name, partial(_find_in_file, *file), full_config, seed, sample)
    if name.lower().endswith(".zip") and read_path("the agent", name).is_file():
        raise InputError(
            f"{name} is not a checkpoint of ours. If it is a Stable-Baselines3 model that you "
            f"trust, give it as {_SB3_PREFIX}{name}: loading that format runs code"
        )
    if os.path.exists(path := find_checkpoint(spec)):
        checkpoint = read_checkpoint(path)
        network = _load_network(checkpoint, path)
        if not checkpoint.steps:
            message = f"{name} was saved before its run's first update: it has 0 steps"
            warnings.warn(message, stacklevel=2)
        games = [config] if config else checkpoint.configs
        agent = network_agent(network, sample, seed, games[0])
        agent._games = () if is_built_in(spec) else games
        return agent
    if factory := _FACTORY.fullmatch(name):
        return _call_factory(
            name, partial(_find_in_module, *factory.groups()), full_config, seed, sample
        )
    raise InputError(
        f"no agent, file or folder is called {name!r}; {suggest(name, _BUILT_IN)} "
        "(or give a run's folder, a checkpoint, a Python file, module:factory or exec:COMMAND)"
    )


def is_built_in(name: object) -> bool:
    return isinstance(name, str) and name.lower() in _BUILT_IN


def lasting_name(name: PathLike) -> PathLike:
    """A name that means the same agent from another folder, and in later releases."""
    if is_built_in(name):
        return _LATEST.get(str(name).lower(), str(name).lower())
    if command_of(name):
        return name
    if file := agent_file(name):
        return ":".join(filter(None, [os.path.abspath(file[0]), file[1]]))
    if paths := sb3_paths(str(name)):
        return sb3_name(map(os.path.abspath, paths))
    path = read_path("the agent", name)
    return os.path.abspath(path) if os.path.exists(path) else name


def sb3_files(name: PathLike) -> list[Path]:
    """The model's file of an "sb3:" name, and then its statistics if it plays with any.

    Any other name has none.
    """
    if not (paths := sb3_paths(str(name))):
        return []
    require("a Stable-Baselines3 model", "torch", "sb3_contrib")
    from zwijn_agents._players.sb3 import saved_files

    return saved_files(paths)


def sb3_name(files: Iterable[PathLike]) -> str:
    """The name for those `sb3_files`, or for copies of them."""
    return _SB3_PREFIX + _SB3_JOIN.join(os.fspath(file) for file in files)


def load_player(
    agent: AgentLike, seed: int | None, config: GameConfig, sample: bool = False
) -> Player:
    """From a live agent, or anything that `load_agent` takes. `sample` spares the built-ins."""
    if isinstance(agent, str | os.PathLike):
        loaded = load_agent(agent, seed, config, sample=sample and not is_built_in(agent))
        return Player(os.fspath(agent), loaded, os.fspath(agent))
    return Player(name_of(agent), _as_agent(agent, sample, seed), shown(agent))


def name_of(agent: AgentLike) -> str:
    if isinstance(agent, str | os.PathLike):
        return os.fspath(agent)
    return str(getattr(agent, "name", type(agent).__name__))


def sb3_paths(name: str) -> list[Path]:
    """As they are written. A path may have a plus of its own, so the model's file must exist."""
    if not name.lower().startswith(_SB3_PREFIX):
        return []
    parts, role = name[len(_SB3_PREFIX) :].split(_SB3_JOIN), f"the model after {_SB3_PREFIX}"
    for count in range(len(parts), 0, -1):
        model, rest = read_path(role, _SB3_JOIN.join(parts[:count])), _SB3_JOIN.join(parts[count:])
        if model.is_file() or Path(f"{model}.zip").is_file():
            return [model, read_path("the statistics", rest)] if rest else [model]
    return [read_path(role, _SB3_JOIN.join(parts))]


def _as_agent(given: object, sample: bool, seed: int | None) -> Any:
    if not is_sb3_model(given):
        return given
    from zwijn_agents._players.sb3 import live_agent  # imports torch

    return live_agent(given, sample, seed)


def _load_network(checkpoint: Checkpoint, path: Path) -> Network:
    if checkpoint.architecture in SCORERS:
        return NumpyScorer(checkpoint, path)
    require(f"the network in {path}", "torch")
    from zwijn_agents.networks._base import TorchNetwork
    from zwijn_agents.networks._loading import load_network

    policy: Any = load_network(checkpoint, "policy", path)
    return TorchNetwork(policy)


def _call_factory(
    name: str, find: Callable[[], Any], config: GameConfig, seed: int | None, sample: bool
) -> Any:
    """It gets those of the two keywords that it takes."""
    given = {"config": config, "seed": seed}
    try:
        factory, names = find(), set(given)
        with contextlib.suppress(ValueError):  # compiled code may have no signature
            parameters = inspect.signature(factory).parameters
            if all(each.kind != each.VAR_KEYWORD for each in parameters.values()):
                names &= parameters.keys()
        agent = factory(**{key: given[key] for key in names})
    except (Exception, SystemExit) as error:
        if isinstance(error, Signalled):
            raise
        cause = f"{type(error).__name__}: {error} (--traceback shows where)"
        cause = str(error) if isinstance(error, InputError) else cause
        raise InputError(f"cannot load the agent {name}: {cause}") from error
    return Player(name, _as_agent(agent, sample, seed), f"what {name} returned").completed()


def _find_in_module(module: str, attribute: str) -> Any:
    return attrgetter(attribute)(importlib.import_module(module))


def _find_in_file(path: Path, attribute: str | None) -> Any:
    """The file is run anew each time, as a module of its own, and may import those beside it."""
    name = f"zwijn_agent_{zlib.crc32(os.fsencode(path.absolute()))}"
    sys.modules[name] = module = ModuleType(name)
    module.__file__ = str(path.absolute())
    _import_from(str(path.absolute().parent))
    exec(compile(path.read_bytes(), module.__file__, "exec"), vars(module))
    own = {k: v for k, v in vars(module).items() if getattr(v, "__module__", None) == name}
    agents = [key for key, value in own.items() if isinstance(value, type) and can_act(value)]
    bases = {base for key in agents for base in own[key].__mro__[1:]}
    agents = [key for key in agents if own[key] not in bases]
    if attribute is None and len(agents) != 1:
        raise InputError(
            f"it defines {' and '.join(agents)}; name one, as {path}:{agents[0]}"
            if agents
            else "it defines no class with a method act(observation)"
        )
    return getattr(module, attribute or agents[0])


def _import_from(folder: str) -> None:
    """Two agents' folders may each have a module of one name. Installed ones go before both."""
    if folder in sys.path and folder not in _AGENT_FOLDERS:
        return
    others = tuple(other + os.sep for other in _AGENT_FOLDERS if other != folder)
    for name, module in list(sys.modules.items()) if others else ():
        file = getattr(getattr(module, "__spec__", None), "origin", None) or ""
        if file.startswith(tuple(other + name.split(".")[0] for other in others)):
            del sys.modules[name]
    _AGENT_FOLDERS[:] = dict.fromkeys([folder, *_AGENT_FOLDERS])
    sys.path[:] = [*(each for each in sys.path if each not in _AGENT_FOLDERS), *_AGENT_FOLDERS]


def agent_file(name: object) -> tuple[Path, str | None] | None:
    """The path and any class of a name such as "ann.py:Class"."""
    if not isinstance(name, str | os.PathLike) or command_of(name) or os.path.isdir(name):
        return None
    if not (found := _SOURCE_FILE.fullmatch(os.fspath(name))):
        return None
    if not (path := read_path("the agent", found[1])).is_file():
        raise InputError(f"there is no file {path}")
    return path, found[2]
