"""Every setting of a training run. Flags, TOML files and docs all follow from this dataclass."""

import math
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from itertools import accumulate, pairwise
from typing import Any, Self, TypeAlias

import tomli_w

from zwijn_agents._files import PathLike, read_text
from zwijn_env import GameConfig
from zwijn_env._internal import (
    MAX_PLAYERS,
    MAX_ROUNDS,
    MAX_SEED,
    MAX_TURNS,
    MIN_PLAYERS,
    check_choice,
    check_integer,
    check_keys,
    is_integer,
    shown,
)

SETTINGS_FORMAT = 1
DEFAULT_MINUTES = 2.0

# Takes a setting's name, and its value or a flag's text. Returns the value, checked.
_Reader: TypeAlias = Callable[[str, Any], Any]


def _as_number(value: Any) -> Any:
    """A number from a flag's text, with 2e6 as an integer. Anything else stays as it is."""
    if isinstance(value, str):
        try:
            value = int(value) if value.strip().isdecimal() else float(value)
        except ValueError:
            return value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _integer(low: int, high: int | None = None) -> _Reader:
    return lambda name, value: check_integer(name, _as_number(value), low, high)


def _number(high: float = 1e30, positive: bool = False) -> _Reader:
    def read(name: str, value: Any) -> float:
        number = _as_number(value)
        is_number = is_integer(number) or (isinstance(number, float) and math.isfinite(number))
        if not is_number or not 0 <= number <= high or (positive and number == 0):
            limits = (
                "above 0" if positive else f"from 0 to {high:g}" if high < 1e30 else "of 0 or more"
            )
            raise ValueError(f"{name} must be a number {limits}, not {shown(value)}")
        return float(number)

    return read


def _choice(*choices: str) -> _Reader:
    def read(name: str, value: Any) -> Any:
        value = value.strip().lower() if isinstance(value, str) else value
        check_choice(name, value, choices)
        return value

    return read


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise ValueError(f"{name} must be text, not {shown(value)}")
    if any(character < " " for character in os.fspath(value)):
        raise ValueError(
            f"{name} holds a control character: {shown(value)}. In TOML, write a path with / or "
            "in single quotes"
        )
    # A path must not turn into a built-in agent's name.
    return value if isinstance(value, str) else os.path.join(os.curdir, value)


def _layers(name: str, value: Any) -> tuple[int, ...]:
    sizes = value.split(",") if isinstance(value, str) else value
    if not isinstance(sizes, list | tuple) or not 1 <= len(sizes) <= 16:
        raise ValueError(f"{name} must list 1 to 16 layer widths, as 128,64, not {shown(value)}")
    return tuple(check_integer(f"a width in {name}", _as_number(size), 1, 8192) for size in sizes)


def _shares(name: str, value: Any) -> tuple[int, ...]:
    parts = value.split(",") if isinstance(value, str) else value
    listed = parts if isinstance(parts, list | tuple) else [parts]
    return tuple(check_integer(f"each of {name}", _as_number(part), 1, 1000) for part in listed)


def _table_sizes(name: str, value: Any) -> tuple[int, ...]:
    parts = value.split(",") if isinstance(value, str) else value
    sizes: set[int] = set()
    for part in parts if isinstance(parts, list | tuple) else [parts]:
        span = re.fullmatch(r"\s*(\d+)\s*-\s*(\d+)\s*", str(part))
        ends = span.groups() if span else (part, part)
        low, high = (check_integer(name, _as_number(end), MIN_PLAYERS, MAX_PLAYERS) for end in ends)
        sizes.update(range(min(low, high), max(low, high) + 1))
    if not sizes:
        raise ValueError(f"{name} must name a table size, as 4, 2,4 or 2-6")
    return tuple(sorted(sizes))


def read_deck(name: str, value: Any) -> Any:
    """Card counts as a mapping, from a flag's "boar=0,10=6". `GameConfig` checks them."""
    if not isinstance(value, str):
        return value
    entries = [re.split("[=:]", entry) for entry in value.split(",")]
    if any(len(entry) != 2 for entry in entries) or len(dict(entries)) < len(entries):
        raise ValueError(f"{name} must name each card once, as boar=0,10=6, not {shown(value)}")
    return {card: _as_number(count) for card, count in entries}


def _setting(default: Any, read: _Reader, doc: str, only: str | None = None) -> Any:
    """A dict as the default has one for each algo. `only` names the one algo that uses it."""
    facts = {"read": read, "doc": doc, "default": default, "only": only}
    return field(default=None if isinstance(default, dict) else default, metadata=facts)


def _by_algo(ppo: Any, sb3: Any) -> dict[str, Any]:
    return {"ppo": ppo, "sb3": sb3}


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """The settings of a run, checked when made. A field also takes the text of its flag."""

    # The run.
    algo: str = _setting(
        "ppo", _choice("ppo", "sb3"), "ppo: our own; sb3: MaskablePPO against its earlier selves"
    )
    out: PathLike | None = _setting(
        None, _text, "the run's folder, new or empty; runs/DATE-TIME if unset"
    )
    minutes: float | None = _setting(
        None, _number(positive=True), "minutes of learning, without start-up; 2 unless steps is set"
    )
    steps: int | None = _setting(
        None, _integer(1), "moves by any seat, rounded up to whole updates"
    )
    seed: int = _setting(
        0, _integer(0, MAX_SEED), "fixes the weights, the deals and the sampled moves"
    )
    init: PathLike | None = _setting(
        None,
        _text,
        "a checkpoint, a run or champion, whose networks to start from, with their layer widths",
        only="ppo",
    )
    opponent: PathLike | None = _setting(
        None, _text, "an agent that takes all seats but one; self-play if unset"
    )

    # The game.
    players: Any = _setting(
        (4,), _table_sizes, "table sizes, as 2, 2,4 or 2-6; the games are divided over them"
    )
    shares: tuple[int, ...] | None = _setting(
        None,
        _shares,
        "each table size's share of the games, the smallest table first, as 3,1; equal if unset",
        only="ppo",
    )
    rounds: int = _setting(4, _integer(1, MAX_ROUNDS), "rounds in a match")
    grunt: str = _setting(
        "auto", _choice("auto", "manual"), "auto or manual; a policy always grunts correctly"
    )
    max_turns: int = _setting(1000, _integer(1, MAX_TURNS), "turns after which a round ends")
    deck: Mapping[Any, int] | None = _setting(
        None, read_deck, "card counts that replace the standard ones, as boar=0,10=6"
    )
    reward: str = _setting(
        _by_algo("win", "points"),
        _choice("points", "win"),
        "points: each round's points; win: the match",
    )
    points_weight: float = _setting(
        0.0, _number(), "with reward win, adds the points reward at this weight", only="ppo"
    )

    # The networks.
    situation_layers: tuple[int, ...] = _setting(
        (64,), _layers, "hidden widths of the part that reads the situation", only="ppo"
    )
    move_layers: tuple[int, ...] = _setting(
        (64,), _layers, "hidden widths of the part that scores each move", only="ppo"
    )
    critic_layers: tuple[int, ...] = _setting(
        (128, 64), _layers, "hidden widths of the critic, which sees every hand", only="ppo"
    )
    layers: tuple[int, ...] = _setting(
        (128, 128), _layers, "hidden widths of the policy; the critic has half", only="sb3"
    )

    # Learning.
    games: int = _setting(
        _by_algo(1024, 256),
        _integer(1, 2**20),
        "games played at once by each process; under ppo, one step of them all is a minibatch",
    )
    rollout_steps: int = _setting(32, _integer(1, 4096), "steps of every game in an update")
    batch_size: int = _setting(512, _integer(2), "moves in a minibatch", only="sb3")
    epochs: int = _setting(1, _integer(1, 100), "passes over an update's moves")
    advantages: str = _setting(
        "gae",
        _choice("gae", "paired"),
        "gae: from what followed a move; paired: against another move, in a copy of the game",
        only="ppo",
    )
    optimiser: str = _setting("adam", _choice("adam", "soap"), "adam or soap", only="ppo")
    learning_rate: float = _setting(
        _by_algo(5e-3, 3e-3),
        _number(positive=True),
        "the first step size, which falls linearly to zero",
    )
    gae_lambda: float = _setting(
        _by_algo(0.8, 0.6), _number(1), "λ of the returns; under ppo, for each move of any seat"
    )
    gamma: float = _setting(
        0.96, _number(1), "the discount for each move of the learner's", only="sb3"
    )
    clip: float = _setting(0.2, _number(positive=True), "PPO's clipping range")
    entropy: float = _setting(_by_algo(0.08, 0.02), _number(), "the entropy bonus at the start")
    final_entropy: float = _setting(
        _by_algo(0.01, 0.005), _number(), "the entropy bonus at the end; it changes linearly"
    )
    kl_penalty: float = _setting(
        0.0, _number(), "the weight of the KL divergence from the previous policy", only="ppo"
    )
    max_grad_norm: float = _setting(
        1.0, _number(positive=True), "gradients are scaled down to this length"
    )
    averaging: float = _setting(
        0.05,
        _number(1),
        "the saved policy averages the weights over about this share of the run so far",
        only="ppo",
    )
    pool_share: float = _setting(
        0.0,
        _number(1),
        "the share of games against earlier snapshots; under sb3, all are",
        only="ppo",
    )
    pool_size: int = _setting(8, _integer(1, 256), "earlier snapshots kept as opponents")
    pool_every: int = _setting(20, _integer(1), "updates between snapshots")

    # The machine.
    device: str = _setting("cpu", _text, "where the networks run: cpu, cuda or cuda:N")
    threads: int | None = _setting(
        None,
        _integer(1, 1024),
        "torch's threads; if unset, one for each core up to 4, and 1 under torchrun",
    )
    precision: str = _setting(
        "auto",
        _choice("auto", "float32", "bfloat16"),
        "float32, bfloat16, or auto: bfloat16 on a GPU that has it, and float32 elsewhere",
        only="ppo",
    )
    save_seconds: float = _setting(30.0, _number(), "seconds between checkpoints")
    check_seconds: float = _setting(
        15.0, _number(), "seconds between checks against greedy; less early in a run"
    )
    check_matches: int = _setting(
        400, _integer(0, 10**6), "matches in a check, at the smallest table; 0 for none"
    )

    def __post_init__(self) -> None:
        for setting in fields(self):  # algo is the first
            name, facts, value = setting.name, setting.metadata, getattr(self, setting.name)
            if value is None and isinstance(facts["default"], dict):
                value = facts["default"][self.algo]
            if value is not None or setting.default is not None:
                value = facts["read"](name, value)
            if facts["only"] not in (None, self.algo) and value != setting.default:
                raise ValueError(f"{name} is a setting of algo {facts['only']}, not {self.algo}")
            object.__setattr__(self, name, value)
        if self.algo == "sb3" and len(self.players) > 1:
            raise ValueError("algo sb3 trains at one table size; give players one number")
        if self.minutes is None and self.steps is None:
            object.__setattr__(self, "minutes", DEFAULT_MINUTES)
        object.__setattr__(self, "deck", self.tables[-1].to_dict()["deck"] or None)
        if self.shares is not None and len(self.shares) != len(self.players):
            raise ValueError(
                f"shares must list one number for each of the {len(self.players)} table sizes, "
                f"not {len(self.shares)}"
            )
        if 0 in self.games_by_table:
            raise ValueError(
                f"games must be at least one for each table size; with {self.games}, the table of "
                f"{self.players[self.games_by_table.index(0)]} gets none"
            )
        if self.opponent and self.pool_share:
            raise ValueError("give opponent or pool_share, not both")
        if self.points_weight and self.reward != "win":
            raise ValueError("points_weight goes with reward 'win'")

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

    @classmethod
    def from_toml(cls, path: PathLike, **changes: Any) -> Self:
        """The settings in a file, with `changes`. A new budget replaces the file's."""
        check_keys("setting", changes, SETTING_NAMES)
        for setting in fields(cls):  # first, so that the file is not blamed for them
            if changes.get(setting.name) is not None:
                setting.metadata["read"](setting.name, changes[setting.name])
        if os.path.isdir(path):
            raise ValueError(f"{path} is a folder; give a TOML file, such as its settings.toml")
        text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")
        try:
            values = _normal_keys(tomllib.loads(text))
            version = values.pop("format", SETTINGS_FORMAT)
            if version != SETTINGS_FORMAT:
                raise ValueError(
                    f"its format is {shown(version)}, and this release reads {SETTINGS_FORMAT}"
                )
            check_keys("setting", values, SETTING_NAMES)
            if "algo" in values and changes.get("algo", values["algo"]) != values["algo"]:
                raise ValueError(f"its settings are for algo {values['algo']}")
            if changes.keys() & {"minutes", "steps"}:
                values |= {"minutes": None, "steps": None}
            return cls(**values | changes)
        except RecursionError:
            raise ValueError(f"{path}: its values are nested too deeply") from None
        except tomllib.TOMLDecodeError as error:
            hint = "in TOML, text such as '2-6' or a path goes in single quotes"
            raise ValueError(f"{path}: {error}; {hint}") from None
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    def to_toml(self) -> str:
        """A file for `from_toml`. It leaves out `out`, so that it starts a run elsewhere."""
        names = [s.name for s in fields(self) if s.metadata["only"] in (None, self.algo)]
        values = {name: getattr(self, name) for name in names if name != "out"}
        present = {name: value for name, value in values.items() if value is not None}
        return tomli_w.dumps({"format": SETTINGS_FORMAT, **present})


SETTING_NAMES = tuple(setting.name for setting in fields(TrainSettings))


def describe_setting(name: str) -> str:
    """What a setting does, with its default, for the command's help and for the docs."""
    facts = fields(TrainSettings)[SETTING_NAMES.index(name)].metadata
    default, notes = facts["default"], [f"{facts['only']} only"] if facts["only"] else []
    if isinstance(default, dict):
        notes.append(f"default: {default['ppo']}, under sb3 {default['sb3']}")
    elif default is not None:
        notes.append(
            f"default: {','.join(map(str, default)) if isinstance(default, tuple) else default}"
        )
    return str(facts["doc"]) + (f" ({'; '.join(notes)})" if notes else "")


def _normal_keys(values: dict[str, Any]) -> dict[str, Any]:
    """Keys may be spelled as flags are, and in any letter case."""
    normal: dict[str, Any] = {}
    for key, value in values.items():
        name = key.strip().lower().replace("-", "_")
        if name in normal:
            raise ValueError(f"{name} is set twice")
        normal[name] = value
    return normal
