"""Every setting of a training run. Flags, TOML files and docs all follow from this dataclass."""

import copy
import functools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import accumulate, pairwise
from typing import Any, Self, TypeVar

from zwijn_agents._architectures import (
    BUILT_IN,
    LAYERS,
    MOVE_LAYERS,
    MOVE_SCORER,
    PERCEPTRON,
    RECURRENT,
    SITUATION_LAYERS,
)
from zwijn_agents._files import PathLike
from zwijn_agents._training import readers, settings_file
from zwijn_env import GameConfig, InputError
from zwijn_env._internal import (
    MAX_ROUNDS,
    MAX_SEED,
    MAX_TURNS,
    check_boolean,
    check_keys,
)

_Settings = TypeVar("_Settings")

DEFAULT_MINUTES = 2.0
DEFAULT_POLICY = MOVE_SCORER

# The defaults that differ for the two networks that read the raw observation.
CONTROLS = (PERCEPTRON, RECURRENT)
_TUNED_FOR_CONTROLS = {"epochs": 3, "learning_rate": 8e-4, "entropy": 0.12}


class _Unset(int):
    """A default that can be told from the same number given."""


def _setting(default: Any, read: readers.Reader, doc: str, only: str | None = None) -> Any:
    """A dict as the default has one for each algo. `only` names the one algo that uses it."""
    facts = {"read": read, "doc": doc, "default": default, "only": only}
    return field(default=None if isinstance(default, dict) else default, metadata=facts)


def _by_algo(ppo: Any, sb3: Any) -> dict[str, Any]:
    return {"ppo": ppo, "sb3": sb3}


def _checking_names(kind: type[_Settings]) -> type[_Settings]:
    """Give an unknown keyword the advice that a flag or a file gets, and keep the signature."""
    initialise = kind.__init__

    @functools.wraps(initialise)
    def checked(self: _Settings, **settings: Any) -> None:
        check_names(settings)
        initialise(self, **settings)

    kind.__init__ = checked  # type: ignore[method-assign, assignment]
    return kind


@_checking_names
@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """The settings of a run, checked when made. A field also takes the text of its flag."""

    # The run.
    algo: str = _setting(
        "ppo",
        readers.choice("ppo", "sb3"),
        "ppo: our own; sb3: MaskablePPO against its earlier selves",
    )
    out: PathLike | None = _setting(
        None, readers.read_text, "the run's folder, new or empty; runs/DATE-TIME if unset"
    )
    minutes: float | None = _setting(
        None,
        readers.number(positive=True),
        "minutes of learning, without start-up; 2 unless steps is set",
    )
    steps: int | None = _setting(
        None, readers.integer(1), "moves by any seat, rounded up to whole updates"
    )
    seed: int = _setting(
        0, readers.integer(0, MAX_SEED), "fixes the weights, the deals and the sampled moves"
    )
    init: PathLike | None = _setting(
        None,
        readers.read_text,
        "a checkpoint, a run or champion, whose networks to start from",
        only="ppo",
    )
    opponent: PathLike | None = _setting(
        None, readers.read_text, "an agent that takes all seats but one; self-play if unset"
    )
    sample: bool = _setting(
        False,
        check_boolean,
        "a run or checkpoint given as opponent or check_against draws its moves from its softmax",
    )

    # The game.
    players: Any = _setting(
        (4,),
        readers.read_table_sizes,
        "table sizes, as 2, 2,4 or 2-6; the games are divided over them",
    )
    shares: tuple[int, ...] | None = _setting(
        None,
        readers.read_shares,
        "each table size's share of the games, the smallest table first, as 3,1; equal if unset",
        only="ppo",
    )
    rounds: int = _setting(4, readers.integer(1, MAX_ROUNDS), "rounds in a match")
    grunt: str = _setting(
        "auto", readers.choice("auto", "manual"), "auto or manual; a policy always grunts correctly"
    )
    max_turns: int = _setting(1000, readers.integer(1, MAX_TURNS), "turns after which a round ends")
    deck: Mapping[Any, int] | None = _setting(
        None, readers.read_deck, "card counts that replace the standard ones, as boar=0,10=6"
    )
    reward: str = _setting(
        _by_algo("win", "points"),
        readers.choice("points", "win"),
        "points: each round's points; win: the match",
    )
    points_weight: float = _setting(
        0.0, readers.number(), "with reward win, adds the points reward at this weight", only="ppo"
    )

    # The networks.
    policy: Any = _setting(
        None,
        readers.read_policy,
        "move-scorer, perceptron, recurrent, or your own as module:Class; if unset, that of init "
        "or else move-scorer",
        only="ppo",
    )
    policy_options: Mapping[str, Any] | None = _setting(
        None,
        readers.read_options,
        "keywords for your own network's class, as width=128,depth=2",
        only="ppo",
    )
    situation_layers: tuple[int, ...] = _setting(
        SITUATION_LAYERS,
        readers.read_layers,
        "hidden widths of the move scorer's part that reads the situation",
        only="ppo",
    )
    move_layers: tuple[int, ...] = _setting(
        MOVE_LAYERS,
        readers.read_layers,
        "hidden widths of the move scorer's part that scores each move",
        only="ppo",
    )
    critic_layers: tuple[int, ...] = _setting(
        (128, 64),
        readers.read_layers,
        "hidden widths of the critic, which sees every hand",
        only="ppo",
    )
    layers: tuple[int, ...] = _setting(
        LAYERS,
        readers.read_layers,
        "hidden widths of perceptron, of recurrent, and of sb3's policy, whose critic has half",
    )

    # Learning.
    games: int = _setting(
        _by_algo(1024, 256),
        readers.integer(1, 2**20),
        "games played at once by each process; under ppo, also the size of a minibatch",
    )
    rollout_steps: int = _setting(32, readers.integer(1, 4096), "steps of every game in an update")
    batch_size: int = _setting(512, readers.integer(2), "moves in a minibatch", only="sb3")
    epochs: int = _setting(_Unset(1), readers.integer(1, 100), "passes over an update's moves")
    advantages: str = _setting(
        "gae",
        readers.choice("gae", "paired"),
        "gae: from what followed a move; paired: against another move, in a copy of the game",
        only="ppo",
    )
    optimiser: str = _setting("adam", readers.choice("adam", "soap"), "adam or soap", only="ppo")
    learning_rate: float = _setting(
        _by_algo(5e-3, 3e-3),
        readers.number(positive=True),
        "the first step size, which falls linearly to zero",
    )
    gae_lambda: float = _setting(
        _by_algo(0.8, 0.6),
        readers.number(1),
        "λ of the returns; under ppo, for each move of any seat",
    )
    gamma: float = _setting(
        0.96, readers.number(1), "the discount for each move of the learner's", only="sb3"
    )
    clip: float = _setting(0.2, readers.number(positive=True), "PPO's clipping range")
    entropy: float = _setting(
        _by_algo(0.08, 0.02), readers.number(), "the entropy bonus at the start"
    )
    final_entropy: float = _setting(
        _by_algo(0.01, 0.005),
        readers.number(),
        "the entropy bonus at the end, reached linearly; if unset, it is at most entropy",
    )
    kl_penalty: float = _setting(
        0.0,
        readers.number(),
        "the weight of the KL divergence from the previous policy",
        only="ppo",
    )
    max_grad_norm: float = _setting(
        1.0, readers.number(positive=True), "gradients are scaled down to this length"
    )
    averaging: float = _setting(
        0.05,
        readers.number(1),
        "the saved weights are a moving average, in which update n weighs 1 / (1 + averaging * n)",
        only="ppo",
    )
    pool_share: float = _setting(
        0.0,
        readers.number(1),
        "the share of games against earlier snapshots; under sb3, all are",
        only="ppo",
    )
    pool_size: int = _setting(8, readers.integer(1, 256), "earlier snapshots kept as opponents")
    pool_every: int = _setting(20, readers.integer(1), "updates between snapshots")

    # Checks and checkpoints.
    check_seconds: float = _setting(
        15.0,
        readers.number(),
        "seconds between checks of the win rate; they come sooner early in a run",
    )
    check_steps: int | None = _setting(
        None, readers.integer(1), "steps between checks, in place of check_seconds"
    )
    check_matches: int = _setting(
        400, readers.integer(0, 10**6), "matches in a check, at the smallest table; 0 for none"
    )
    check_against: PathLike = _setting(
        "greedy", readers.read_text, "the agent that checks play against"
    )
    save_seconds: float = _setting(30.0, readers.number(), "seconds between checkpoints")
    keep_steps: int | None = _setting(
        None,
        readers.integer(1),
        "steps between the checkpoints that are kept, as checkpoints/STEPS.safetensors",
    )

    # The machine.
    device: str = _setting("cpu", readers.read_text, "where the networks run: cpu, cuda or cuda:N")
    threads: int | None = _setting(
        None,
        readers.integer(1, 1024),
        "torch's threads, half for the critic; if unset, one a core up to 4, and 1 under torchrun",
    )
    precision: str = _setting(
        "auto",
        readers.choice("auto", "float32", "bfloat16"),
        "float32, bfloat16, or auto: bfloat16 for a built-in network on a GPU that has it",
        only="ppo",
    )

    def __post_init__(self) -> None:
        for setting in fields(self):  # algo and policy come before what depends on them
            name, facts, value = setting.name, setting.metadata, getattr(self, setting.name)
            if self.policy in CONTROLS and (value is None or isinstance(value, _Unset)):
                value = _TUNED_FOR_CONTROLS.get(name, value)
            if value is None and isinstance(facts["default"], dict):
                value = facts["default"][self.algo]
                if name == "final_entropy":  # the bonus rises only if that is asked for
                    value = min(value, self.entropy)
            # A default stays the same object, so that `init` can tell it from an equal value.
            if value is not setting.default or isinstance(value, _Unset):
                value = facts["read"](name, value)
            object.__setattr__(self, name, value)
        if self.policy is None and self.init is None:
            object.__setattr__(self, "policy", DEFAULT_POLICY)
        for name, setting in _FIELDS.items():
            is_given = getattr(self, name) not in (setting.default, DEFAULT_POLICY)
            if is_given and (reason := self._unused_because(name)):
                raise InputError(reason)
        if self.algo == "sb3" and len(self.players) > 1:
            raise InputError("algo sb3 trains at one table size; give players one number")
        if self.minutes is None and self.steps is None:
            object.__setattr__(self, "minutes", DEFAULT_MINUTES)
        object.__setattr__(self, "deck", self.tables[-1].to_dict()["deck"] or None)
        if self.shares is not None and len(self.shares) != len(self.players):
            raise InputError(
                f"shares must list one number for each of the {len(self.players)} table sizes, "
                f"not {len(self.shares)}"
            )
        if 0 in self.games_by_table:
            raise InputError(
                f"games must be at least one for each table size; with {self.games}, the table of "
                f"{self.players[self.games_by_table.index(0)]} gets none"
            )
        if self.opponent and self.pool_share:
            raise InputError("give opponent or pool_share, not both")
        if self.sample and not self.opponent and self.check_against == TrainSettings.check_against:
            raise InputError(
                "sample goes with opponent or check_against; the learner always samples"
            )
        if self.points_weight and self.reward != "win":
            raise InputError("points_weight goes with reward 'win'")

    @property
    def tables(self) -> list[GameConfig]:
        """The game's options at each table size."""
        names = ("rounds", "grunt", "reward", "max_turns", "deck")
        options = {name: getattr(self, name) for name in names}
        return [GameConfig(num_players=size, **options) for size in self.players]

    @property
    def games_by_table(self) -> list[int]:
        """How the games are divided over the table sizes."""
        shares = self.shares or (1,) * len(self.players)
        edges = [self.games * part // sum(shares) for part in accumulate(shares, initial=0)]
        return [stop - start for start, stop in pairwise(edges)]

    @property
    def _network_options(self) -> dict[str, Any]:
        """The keywords of the policy's class."""
        if self.policy not in BUILT_IN:
            return copy.deepcopy(dict(self.policy_options or {}))
        return {name: list(getattr(self, name)) for name in BUILT_IN[self.policy]}

    def _as_data(self) -> dict[str, Any]:
        """All settings but `out`, as JSON data."""
        values = {name: getattr(self, name) for name in SETTING_NAMES if name != "out"}
        data: dict[str, Any] = json.loads(json.dumps(values, default=_name))
        return data

    def _unused_because(self, name: str) -> str | None:
        """Why this run has no use for a setting, or None if it has."""
        only = _FIELDS[name].metadata["only"]
        if only not in (None, self.algo):
            return f"{name} is a setting of algo {only}, not {self.algo}"
        if self.algo == "sb3" or self.policy is None:
            return None
        if name == "policy_options" and self.policy in BUILT_IN:
            sized_by = " and ".join(BUILT_IN[self.policy])
            return f"policy_options are for your own network; {self.policy} is sized by {sized_by}"
        takers = [policy for policy, names in BUILT_IN.items() if name in names]
        if takers and self.policy not in takers:
            users = " or ".join(takers) + ", and of algo sb3" * (name == "layers")
            return f"{name} is a setting of policy {users}, not of {_name(self.policy)}"
        return None

    @classmethod
    def from_toml(cls, path: PathLike, **changes: Any) -> Self:
        """The settings in a file, with `changes`. A new budget replaces the file's."""
        check_names(changes)
        for name, value in changes.items():  # first, so that the file is not blamed for them
            if value is not None:
                _FIELDS[name].metadata["read"](name, value)
        values = settings_file.read(path)
        try:
            check_names(values)
            algos = {
                str(given["algo"]).strip().lower() for given in (values, changes) if "algo" in given
            }
            if len(algos) > 1:
                raise InputError(f"its settings are for algo {values['algo']}")
            if changes.keys() & {"minutes", "steps"}:
                values |= {"minutes": None, "steps": None}
            settings = cls(**values | changes)
            # A run's file spells the default out, and a default must not make the bonus rise.
            is_default = settings.final_entropy == TrainSettings(algo=settings.algo).final_entropy
            if is_default and "entropy" in changes and "final_entropy" not in changes:
                return replace(
                    settings, final_entropy=min(settings.final_entropy, settings.entropy)
                )
            return settings
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def to_toml(self) -> str:
        """A file for `from_toml`. It leaves out `out`, so that it starts a run elsewhere."""
        names = [name for name in SETTING_NAMES if name != "out" and not self._unused_because(name)]
        values = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        if "policy" in values:
            values["policy"] = _name(values["policy"])
        return settings_file.dumps(values)


_FIELDS = {setting.name: setting for setting in fields(TrainSettings)}
SETTING_NAMES = tuple(_FIELDS)
# Each group of settings, by its first.
GROUPS = {
    "algo": "the run",
    "players": "the game",
    "policy": "the networks",
    "games": "learning",
    "check_seconds": "checks and checkpoints",
    "device": "the machine",
}


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if ours := readers.OTHER_LIBRARIES_NAMES.get(name):
            raise InputError(f"unknown setting {name!r}; did you mean {ours!r}?")
    check_keys("setting", names, SETTING_NAMES)


def _name(policy: str | type) -> str:
    return policy if isinstance(policy, str) else f"{policy.__module__}:{policy.__qualname__}"


def describe_setting(name: str) -> str:
    """What a setting does, with its default, for the command's help and for the docs."""
    facts = _FIELDS[name].metadata
    default, notes = facts["default"], [f"{facts['only']} only"] if facts["only"] else []
    if isinstance(default, dict):
        notes.append(f"default: {default['ppo']}, under sb3 {default['sb3']}")
    elif default is not None and default is not False:
        notes.append(
            f"default: {','.join(map(str, default)) if isinstance(default, tuple) else default}"
        )
    if name in _TUNED_FOR_CONTROLS:
        notes.append(f"for {' and '.join(CONTROLS)}: {_TUNED_FOR_CONTROLS[name]}")
    return str(facts["doc"]) + (f" ({'; '.join(notes)})" if notes else "")
