"""Every setting of a run, declared once. The flags, the TOML file and the manual follow from it."""

import ast
import contextlib
import copy
import dataclasses
import json
import os
import re
import tomllib
from collections.abc import Callable, Collection, Mapping, Set
from decimal import Decimal
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import tomli_w
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StrictBool,
    ValidationError,
    ValidationInfo,
    create_model,
)

from zwijn_agents._common.numbers import as_integer, as_list, read_integer, read_number, read_range
from zwijn_agents._players.game import (
    GAME_OPTIONS,
    change_counts,
    checkpoint_of,
    choose_game,
    named_games,
    read_option,
    spell_out_mini,
)
from zwijn_agents._storage.checkpoints import (
    BUILT_IN,
    CRITICS,
    LAYERS,
    MATCH_CRITIC,
    MOVE_SCORER,
    RACE_SCORER,
    SCORERS,
)
from zwijn_agents._storage.files import PathLike, check_decoded, read_path, read_text
from zwijn_agents.training._defaults import CASES, PLAIN
from zwijn_env import GameConfig, InputError
from zwijn_env._internal import (
    MAX_PLAYERS,
    MAX_SEED,
    MIN_PLAYERS,
    as_scalar,
    check_keys,
    shown,
    suggest,
)

SETTINGS_FORMAT = 1
DEFAULT_MINUTES = 2.0
WIDTHS = ("situation_layers", "move_layers", "critic_layers", "layers")
SELF, RANDOM = "self", "random"  # among the opponents, and among the variants
# The settings that may name a class of the user's, and our own names for each.
CLASSES: Mapping[str, Collection[str]] = {
    "algo": ("ppo", "sb3"),
    "policy": tuple(BUILT_IN),
    "critic": CRITICS,
}

# The settings that only one algorithm uses.
_ALGO_OF = dict.fromkeys(("batch_size", "gamma"), "sb3") | dict.fromkeys(
    (
        *("init", "shares", "points_weight", "policy", "policy_options", "situation_layers"),
        *("move_layers", "critic", "critic_layers", "advantages", "lookahead", "optimiser"),
        *("kl_penalty", "magnet", "prune", "averaging", "pool_share", "precision", "variants"),
        *("algo_options", "critic_options", "reads_rules", "preset", "weight_decay"),
    ),
    "ppo",
)

# What Stable-Baselines3, CleanRL and RLlib call our settings.
SYNONYMS = {
    "num_players": "players",
    "optimizer": "optimiser",
    "lr": "learning_rate",
    **dict.fromkeys(("n_envs", "num_envs"), "games"),
    **dict.fromkeys(("n_epochs", "num_epochs", "update_epochs", "num_sgd_iter"), "epochs"),
    **dict.fromkeys(("clip_range", "clip_coef", "clip_param"), "clip"),
    **dict.fromkeys(("ent_coef", "entropy_coef", "entropy_coeff"), "entropy"),
    "grad_clip": "max_grad_norm",
}
# These count or mean something a little different, so ours is only suggested.
NEAR_SYNONYMS = {
    **dict.fromkeys(("total_timesteps", "timesteps", "total_steps"), "steps"),
    **dict.fromkeys(("n_steps", "num_steps", "rollout_fragment_length"), "rollout_steps"),
    **dict.fromkeys(("lambda", "lambda_", "lam"), "gae_lambda"),
    **dict.fromkeys(("kl_coef", "kl_coeff"), "kl_penalty"),
    **dict.fromkeys(("net_arch", "fcnet_hiddens"), "layers"),
    "policy_kwargs": "policy_options",
    "eval_freq": "check_steps",
    "n_eval_episodes": "check_matches",
    "save_freq": "keep_steps",
}


def _read_name(name: str, value: Any) -> str:
    """Of an agent or a file. `read_path` makes a path of it where it is used."""
    if not isinstance(value, str | os.PathLike) or value == "":
        advice = '; a run stores its name, so save a live model and give "sb3:model.zip"'
        is_agent = name in ("opponent", "check_against")
        raise InputError(f"{name} must be text, not {shown(value)}{advice * is_agent}")
    if any(character < " " for character in os.fsdecode(value)):
        raise InputError(
            f"{name} holds a control character: {shown(value)}. In TOML, write a path with / or "
            "in single quotes"
        )
    # A path must not turn into a built-in agent's name.
    text = value if isinstance(value, str) else os.path.join(os.curdir, read_path(name, value))
    # In a locale without accents, those of a flag arrive as bytes. A file holds them as text.
    return text.encode(errors="surrogateescape").decode(errors="surrogateescape")


def _read_table_sizes(name: str, value: Any) -> tuple[int, ...]:
    ranges = [read_range(name, part, MIN_PLAYERS, MAX_PLAYERS) for part in as_list(value)]
    if not ranges:
        raise InputError(f"{name} must name a table size, as 4, 2,4 or 2-6")
    return tuple(sorted(set().union(*ranges)))


def _read_class(name: str, value: Any) -> str | type:
    """A built-in's name, "module:Class" or a class. Finding the class needs torch."""
    if isinstance(value, type):
        architecture = vars(value).get("_architecture")
        return str(architecture) if architecture in CLASSES[name] else value
    if not isinstance(value, str):
        raise InputError(
            f"{name} must be a built-in's name, module:Class, or a class (and not an instance), "
            f"not {shown(value)}"
        )
    if (plain := value.strip().lower().replace("_", "-")) in CLASSES[name]:
        return plain
    if ":" not in plain:
        what, advice = name.replace("policy", "network"), suggest(plain, CLASSES[name])
        raise InputError(f"{name}: no {what} is called {value!r}; {advice} (or give module:Class)")
    return _read_name(name, value.strip())


def _read_opponent(name: str, value: Any) -> str | dict[str, float] | None:
    """One agent, or agents with their shares, also from a flag's "self=2,greedy=1"."""
    if isinstance(value, str) and "=" in value and not os.path.exists(value):
        entries = [entry.strip().rpartition("=") for entry in value.split(",")]
        if all(agent and re.fullmatch(r"\s*[-+\d.e]+", share) for agent, _, share in entries):
            value = {agent.strip(): share for agent, _, share in entries}
            if len(value) < len(entries):
                raise InputError(f"{name} must name each agent once")
    if not isinstance(value, Mapping):
        return None if value == SELF else _read_name(name, value)
    shares = {
        _read_name(name, agent): read_number(f"the share of {agent}", share, above=True)
        for agent, share in value.items()
    }
    return shares if len(shares) > 1 else _read_opponent(name, next(iter(shares), SELF))


def _read_variants(name: str, value: Any) -> str | list[str | dict[str, Any]] | None:
    """From a list, or from a flag's "random", JSON or TOML."""
    if isinstance(value, str) and value.strip().lower() == RANDOM:
        return RANDOM
    for parse in (json.loads, lambda text: tomllib.loads(f"all = {text}")["all"]):
        with contextlib.suppress(ValueError):
            value = parse(value) if isinstance(value, str) else value
    if not isinstance(value, list | tuple) or not all(
        each == RANDOM or isinstance(each, Mapping) for each in value
    ):
        raise InputError(
            f"{name} must be random, or a list of changes to the game, as "
            f'[{{}}, {{boar_pig = "match"}}], not {shown(value)}'
        )
    variants: list[Any] = []
    for each in value:
        changes = {} if each == RANDOM else {k.replace("-", "_"): v for k, v in each.items()}
        check_keys("option of a variant", changes, GAME_OPTIONS)
        changes = {option: read_option(option, given) for option, given in changes.items()}
        variants.append(each if each == RANDOM else json.loads(json.dumps(changes)))
    return variants if any(variants) else None


def read_options(name: str, value: Any) -> dict[str, Any] | None:
    """A constructor's keywords as JSON data, from a mapping, JSON or "width=64,layers=[8,8]"."""
    options = value
    try:
        if isinstance(value, str) and value.lstrip().startswith("{"):
            options = json.loads(value)
        elif isinstance(value, str):
            entries = re.split(r"[,\s]+(?=[^\W\d][\w-]*\s*=)", value.strip())
            pairs = (re.split(r"\s*=\s*(?=\S)", entry, maxsplit=1) for entry in entries)
            options = {key.replace("-", "_"): _as_literal(text) for key, text in pairs}
        return json.loads(json.dumps(dict(**options), default=_as_json)) or None
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f"{name} must be written as width=128,depth=2. They are stored with the run, so they "
            f"may hold numbers, text, true, false, None and lists of those, not {shown(value)}"
        ) from None


def _as_literal(text: str) -> Any:
    try:
        is_word = text.lower() in ("true", "false", "none")
        return ast.literal_eval(text.capitalize() if is_word else text)
    except (SyntaxError, ValueError):
        return text


def _as_json(value: Any) -> Any:
    if isinstance(value, type):
        return f"{value.__module__}:{value.__qualname__}"
    return float(value) if isinstance(value, Decimal) else value.tolist()


def _named(read: Callable[[str, Any], Any]) -> Callable[[Any, ValidationInfo], Any]:
    return lambda value, info: read(str(info.field_name), value)


# Each type takes what Python, a TOML file or a flag can give.
Integer = Annotated[int, BeforeValidator(_named(lambda name, x: read_integer(name, x, None)))]
Number = Annotated[float, BeforeValidator(_named(read_number))]
Switch = Annotated[StrictBool, BeforeValidator(as_scalar)]
Name = Annotated[str, PlainValidator(_named(_read_name))]
Options = Annotated[dict[str, Any] | None, PlainValidator(_named(read_options))]
Class = Annotated[Any, PlainValidator(_named(_read_class))]
TableSizes = Annotated[tuple[int, ...], PlainValidator(_named(_read_table_sizes))]
Counts = Annotated[
    tuple[Annotated[Integer, Field(ge=1, le=8192)], ...],
    Field(min_length=1, max_length=16),
    BeforeValidator(as_list),
]
_ANY_CASE = BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)


def _setting(default: Any, description: str, **bounds: Any) -> Any:
    return Field(default, description=description, **bounds)


if TYPE_CHECKING:

    class _GameOptions(BaseModel):
        def __getattr__(self, option: str) -> Any: ...

else:  # `GameConfig` declares them, and checks them together
    _GameOptions = create_model(
        "_GameOptions",
        **{
            option.name: (
                Annotated[Any, PlainValidator(_named(read_option))],
                _setting(option.default, option.metadata["help"]),
            )
            for option in dataclasses.fields(GameConfig)
            if option.name != "num_players"
        },
    )


class TrainSettings(_GameOptions):
    """The settings of a run, checked when made. A field also takes the text of its flag.

    `mini=True` is no field: it fills in the mini game's options, where no others are given.
    Otherwise those come from the run that `init`, `opponent` or `check_against` names.
    """

    model_config = ConfigDict(frozen=True)

    # The game, beside its options.
    players: TableSizes = _setting(
        (4,), "table sizes, as 2, 2,4 or 2-6; the games are divided over them"
    )
    shares: Counts | None = _setting(
        None, "each table size's share of the games, the smallest first, as 3,1; equal if unset"
    )
    variants: Annotated[Any, PlainValidator(_named(_read_variants))] = _setting(
        None,
        'changes to the game, as [{}, {boar_pig = "match"}], over which the games are divided; or '
        "random, for random house rules and decks",
    )
    points_weight: Number = _setting(0.0, "with reward win, adds the points reward at this weight")

    # The run.
    algo: Class = _setting(
        "ppo",
        "ppo: our own; your subclass of it, as module:Class; or sb3: MaskablePPO against its "
        "earlier selves",
    )
    algo_options: Options = _setting(None, "keywords for your own algorithm's class")
    preset: Annotated[Literal["strong", "brief", "plain"], _ANY_CASE] = _setting(
        "strong",
        "the defaults: strong, our best; brief, which a very small budget gets; "
        "or plain: PPO with GAE and Adam, as a control",
    )
    out: Name | None = _setting(None, "the run's folder, new or empty; runs/DATE-TIME if unset")
    minutes: Number | None = _setting(
        None, "minutes of learning, without start-up; 2 unless steps is set", gt=0
    )
    steps: Integer | None = _setting(None, "moves by any seat, rounded up to whole updates", ge=1)
    seed: Integer = _setting(
        0, "fixes the weights, the deals and the sampled moves", ge=0, le=MAX_SEED
    )
    init: Name | None = _setting(
        None, "a checkpoint, a run or champion, whose networks to start from"
    )
    opponent: Annotated[Any, PlainValidator(_named(_read_opponent))] = _setting(
        None,
        "an agent that takes all seats but one, or several with their shares of the games, as "
        "self=2,greedy=1; self-play if unset",
    )
    sample: Switch = _setting(
        False,
        "a trained opponent, also in checks, draws its moves instead of playing its likeliest",
    )

    # The networks.
    policy: Class = _setting(
        RACE_SCORER,
        "move-scorer, race-scorer, perceptron, recurrent, or your own as module:Class. init "
        "brings its own",
    )
    policy_options: Options = _setting(
        None, "keywords for your own network's class, as width=128,depth=2"
    )
    situation_layers: Counts = _setting(
        (64,), "hidden widths of a scorer's part that reads the situation"
    )
    move_layers: Counts = _setting(
        (64, 32), "hidden widths of a scorer's part that scores each move"
    )
    critic: Class = _setting(
        MATCH_CRITIC,
        "round: it values the rest of a round; perceptron: the same from the raw state; match: it "
        "learns the chance of the match; or your own as module:Class. init brings its own",
    )
    critic_options: Options = _setting(None, "keywords for your own critic's class")
    reads_rules: Switch = _setting(
        False,
        "the built-in networks get the rules as an input. It is on with variants, and with an "
        "init that reads them",
    )
    critic_layers: Counts = _setting((64, 32), "hidden widths of the critic, which sees every hand")
    layers: Counts = _setting(
        LAYERS, "hidden widths of perceptron, of recurrent, and of sb3's policy"
    )

    # Learning.
    games: Integer = _setting(
        2048,
        "games played at once, by each rank of torchrun; under ppo, also the size of a minibatch",
        ge=1,
        le=2**20,
    )
    rollout_steps: Integer = _setting(8, "steps of every game in an update", ge=1, le=4096)
    batch_size: Integer = _setting(512, "moves in a minibatch", ge=2)
    epochs: Integer = _setting(1, "passes over an update's moves", ge=1, le=100)
    advantages: Annotated[Literal["gae", "paired"], _ANY_CASE] = _setting(
        "paired",
        "gae: from what followed a move; paired: against another move, in a copy of the game",
    )
    lookahead: Integer = _setting(
        0,
        "with paired advantages, the moves that follow each of the two before the critic judges",
        ge=0,
        le=100,
    )
    optimiser: Annotated[Literal["adam", "soap"], _ANY_CASE] = _setting("soap", "adam or soap")
    learning_rate: Number = _setting(
        0.01, "the first step size, which falls linearly to zero", gt=0
    )
    weight_decay: Number = _setting(
        0.02, "each step shrinks the weights by this times the learning rate, as AdamW does"
    )
    gae_lambda: Number = _setting(
        0.7, "λ of the returns; under ppo, for each move of any seat", le=1
    )
    gamma: Number = _setting(0.96, "the discount for each move of the learner's", le=1)
    clip: Number = _setting(0.2, "PPO's clipping range", gt=0)
    entropy: Number = _setting(0.08, "the entropy bonus at the start")
    final_entropy: Number = _setting(
        0.02, "the entropy bonus at the end, reached linearly; if unset, it is at most entropy"
    )
    kl_penalty: Number = _setting(0.0, "the weight of the KL divergence from the previous policy")
    magnet: Number = _setting(0.0, "the weight of the KL divergence from the averaged policy")
    prune: Number = _setting(
        0.003,
        "to save time, a scorer does not learn about untried moves below this probability",
        le=1,
    )
    max_grad_norm: Number = _setting(1.0, "gradients are scaled down to this length", gt=0)
    averaging: Number = _setting(
        0.05,
        "the saved weights are a moving average, in which update n weighs 1 / (1 + averaging * n)",
        le=1,
    )
    pool_share: Number = _setting(
        0.0, "the share of games that are played against earlier snapshots", le=1
    )
    pool_size: Integer = _setting(
        8, "earlier snapshots kept as opponents; sb3 always plays against these", ge=1, le=256
    )
    pool_every: Integer = _setting(20, "updates between snapshots", ge=1)

    # Checks and checkpoints.
    check_seconds: Number = _setting(
        15.0, "seconds between checks of the win rate; they come sooner early in a run"
    )
    check_steps: Integer | None = _setting(
        None, "steps between checks, in place of check_seconds", ge=1
    )
    check_matches: Integer = _setting(
        400, "matches in a check, at the smallest table; 0 for none", ge=0, le=10**6
    )
    check_against: Name = _setting("greedy", "the agent that checks play against")
    save_seconds: Number = _setting(30.0, "seconds between checkpoints")
    keep_steps: Integer | None = _setting(
        None, "steps between the checkpoints that are kept, as checkpoints/STEPS.safetensors", ge=1
    )

    # The machine.
    device: Name = _setting("cpu", "where the networks run: cpu, cuda or cuda:N")
    threads: Integer | None = _setting(
        None,
        "the cores to use; if unset, all of them, or one for each seed or rank of torchrun",
        ge=1,
        le=1024,
    )
    precision: Annotated[Literal["auto", "float32", "bfloat16"], _ANY_CASE] = _setting(
        "auto", "float32, bfloat16, or auto: bfloat16 for a built-in network on a GPU that has it"
    )

    _folder: Path | None = None  # of its file. A run's has copies of the weights that it names
    _inherited: Set[str] = frozenset()  # the options that came with a run that is named
    _defaults: Mapping[str, Any] = {}  # what each setting would be if it were not given

    def __init__(self, **settings: Any) -> None:
        given = {name: v for name, v in by_our_names(settings).items() if v is not None}
        given = spell_out_mini(given)
        try:
            super().__init__(**(named := _named_game(given)) | given)
        except ValidationError as error:
            raise _first_mistake(error) from None
        self._inherited = named.keys() - given.keys()
        self._fill_in_defaults()
        self._check_together()

    def _fill_in_defaults(self) -> None:
        """Those that depend on other settings."""
        values = self.__dict__  # the model is frozen
        self._defaults = defaults = {name: field.default for name, field in _FIELDS.items()}

        def prefer(others: Mapping[str, Any]) -> None:
            defaults.update(others)
            values.update({name: others[name] for name in others.keys() - self.model_fields_set})

        for case in CASES:
            prefer(case.defaults if case.applies(self) else {})
        prefer({"policy": None, "critic": None} if self.init else {})  # until `settle` reads it
        prefer({} if self.steps else {"minutes": DEFAULT_MINUTES})
        values["reads_rules"] |= "reads_rules" not in self.model_fields_set and bool(self.variants)
        prefer({"final_entropy": min(defaults["final_entropy"], self.entropy)})
        values["deck"] = self.tables[-1].to_dict()["deck"] or None

    def _check_together(self) -> None:
        for name, default in self._defaults.items():
            is_changed = getattr(self, name) not in (default, PLAIN.get(name, default))
            if is_changed and (reason := self._unused_because(name)):
                raise InputError(reason)
        if self.algo == "sb3" and len(self.players) > 1:
            raise InputError("algo sb3 trains at one table size; give players one number")
        if self.shares is not None and len(self.shares) != len(self.players):
            raise InputError(
                f"shares must list one number for each of the {len(self.players)} table sizes, "
                f"not {len(self.shares)}"
            )
        variants = [len(self._variants_at(table)) for table in self.tables]  # which checks them
        shares = self._opponents.values()
        if min(self.games_by_table) * min(shares) < variants[0] * sum(shares):
            each = ", variant and opponent" if self.variants or len(shares) > 1 else ""
            raise InputError(
                f"games must be at least one for each table size{each}, not {self.games}"
            )
        if self.algo == "sb3" and len(shares) > 1:
            raise InputError("algo sb3 takes one opponent, and no shares")
        if self.opponent and self.pool_share:
            raise InputError("give opponent or pool_share, not both")
        if self.lookahead and (self.advantages != "paired" or self.opponent or self.pool_share):
            raise InputError("lookahead goes with advantages 'paired', and no opponent or pool")
        if self.sample and not self.opponent and self.check_against == "greedy":
            raise InputError("sample goes with opponent or check_against; a learner always samples")
        if self.points_weight and self.reward != "win":
            raise InputError("points_weight goes with reward 'win'")
        if self.critic == MATCH_CRITIC and not self._aims_at_the_match:
            raise InputError("critic 'match' goes with reward 'win', and no points_weight")

    def _unused_because(self, name: str) -> str | None:
        family = "sb3" if self.algo == "sb3" else "ppo"
        if _ALGO_OF.get(name, family) != family:
            return f"{name} is a setting of algo {_ALGO_OF[name]}, not {family}"
        if (part := name.removesuffix("_options")) != name and self._is_ours(part):
            chosen = getattr(self, part)
            sized_by = BUILT_IN[chosen] if part == "policy" else ["critic_layers"]
            advice = f"; {chosen} is sized by {' and '.join(sized_by)}" * (part != "algo")
            return f"{name} are for your own {'network' if part == 'policy' else part}{advice}"
        if name == "critic_layers" and self.critic and not self._is_ours("critic"):
            return "critic_layers sizes a built-in critic; give yours critic_options"
        if self.algo == "sb3" or self.policy is None:
            return None
        takers = SCORERS if name == "prune" else [p for p in BUILT_IN if name in BUILT_IN[p]]
        if takers and self.policy not in takers:
            policy = self.to_dict()["policy"]
            return f"{name} is a setting of policy {' or '.join(takers)}, not of {policy}"
        return None

    @property
    def tables(self) -> list[GameConfig]:
        """The game's options at each table size."""
        options = {name: getattr(self, name) for name in (*GAME_OPTIONS, "reward")}
        return [GameConfig(num_players=size, **options) for size in self.players]

    @property
    def games_by_table(self) -> list[int]:
        """How the games are divided over the table sizes."""
        shares = self.shares or (1,) * len(self.players)
        edges = [self.games * part // sum(shares) for part in accumulate(shares, initial=0)]
        return [stop - start for start, stop in pairwise(edges)]

    @property
    def _aims_at_the_match(self) -> bool:
        return self.reward == "win" and not self.points_weight

    def _variants_at(self, table: GameConfig) -> list[Any]:
        """Each is that table's game with its changes, or `RANDOM`."""
        games: list[Any] = []
        for changes in as_list(self.variants or [{}]):
            if changes == RANDOM:
                games.append(RANDOM)
                continue
            deck = change_counts(table.deck or {}, changes.get("deck"))
            try:
                games.append(dataclasses.replace(table, **changes | {"deck": deck}))
            except InputError as error:
                raise InputError(f"the variant {changes}: {error}") from None
        return games

    @property
    def _played_tables(self) -> list[GameConfig]:
        """The run's game as others take it: `tables`, unless it trains only on other variants."""
        every = zip(self.tables, map(self._variants_at, self.tables), strict=True)
        return [table if {table, RANDOM} & {*games} else games[0] for table, games in every]

    @property
    def _game_settings(self) -> dict[str, Any]:
        data = self.to_dict() | {"deck": self.deck or {}}
        return {name: data[name] for name in (*GAME_OPTIONS, "variants")}

    @property
    def _opponents(self) -> dict[str, float]:
        """Each with its share."""
        return self.opponent if isinstance(self.opponent, dict) else {self.opponent or SELF: 1}

    @property
    def _agents(self) -> list[str]:
        """All that the settings name."""
        names = self.init, *self._opponents, self.check_against
        return [name for name in dict.fromkeys(names) if name and name != SELF]

    def _renaming(self, rename: Callable[[str], Any]) -> Self:
        """With those agents under other names."""
        opponents: dict[str, float] = {}
        for name, share in self._opponents.items():
            key = name if name == SELF else rename(name)
            opponents[key] = opponents.get(key, 0) + share
        init, against = self.init and rename(self.init), rename(self.check_against)
        return self._with(init=init, opponent=opponents, check_against=against)

    @property
    def _classes(self) -> dict[str, type]:
        """The settings that were given as a class, which its name may not tell from others."""
        return {part: kind for part in CLASSES if isinstance(kind := getattr(self, part), type)}

    def _is_ours(self, part: str) -> bool:
        """Whether that one of `CLASSES` names a built-in."""
        return getattr(self, part) in CLASSES[part]

    def _options_of(self, part: str) -> dict[str, Any]:
        """The keywords for the class that it names."""
        if not self._is_ours(part) or part == "algo":
            return copy.deepcopy(getattr(self, f"{part}_options") or {})
        options: dict[str, Any] = {"layers": list(self.critic_layers), "seats": max(self.players)}
        if part == "policy":
            options = {name: list(getattr(self, name)) for name in BUILT_IN[self.policy]}
        return options | ({"reads_rules": True} if self.reads_rules else {})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TrainSettings) and self.__dict__ == other.__dict__

    def __hash__(self) -> int:
        return hash(json.dumps(self.to_dict(), sort_keys=True))

    def replace(self, **changes: Any) -> Self:
        """A copy with these changes. The defaults that depend on them follow."""
        changes = _overruling(changes)
        names_anew = changes.keys() & {"init", "opponent", "check_against"}
        return self._with(**dict.fromkeys(self._inherited if names_anew else ()) | changes)

    def _with(self, **changes: Any) -> Self:
        """Unlike `replace`, this keeps the game whatever is named."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        given |= {"variants": self.variants or []} if "variants" in given else {}
        given |= {"deck": self.deck or {}} if "deck" in given else {}
        changed = type(self)(**given | changes)
        changed._folder = self._folder
        changed._inherited = changed._inherited | self._inherited - changes.keys()
        return changed

    def _in(self, folder: Path) -> Self:
        """As the settings of the run in that folder."""
        own = self.replace()
        own._folder = folder.absolute()
        return own

    def to_dict(self) -> dict[str, Any]:
        """All settings but `out`, as plain JSON data."""
        values = {name: value for name, value in self if name != "out"}
        data: dict[str, Any] = json.loads(json.dumps(values, default=_as_json))
        return data

    def to_toml(self) -> str:
        """A file for `from_toml`. It leaves out `out`, so that it starts a run elsewhere."""
        stated = {"deck": self.deck or {}}  # also where it is the standard one, to overrule init's
        stated |= {"variants": []} if self.init and not self.variants else {}
        from_init = set(WIDTHS if self.init else ()) - self.model_fields_set
        values = {
            name: value
            for name, value in (self.to_dict() | stated).items()
            if not (value is None or name in from_init or self._unused_because(name))
        }
        for name in values.keys() & {f"{part}_options" for part in CLASSES}:
            if "null" in (options := json.dumps(values[name])):  # TOML has no None
                values[name] = options
        return tomli_w.dumps({"format": SETTINGS_FORMAT, **values})

    @classmethod
    def from_toml(cls, path: PathLike, **changes: Any) -> Self:
        """The settings in a file, with `changes`. A new budget replaces the file's."""
        changes = _overruling(changes)
        if (file := read_path("the settings file", path)).is_dir():
            raise InputError(f"{path} is a folder; give a TOML file, such as its settings.toml")
        text = read_text(path)
        try:
            values = _parse(text)
            if changes.keys() & {"minutes", "steps"}:
                values |= {"minutes": None, "steps": None}
            for part, ours in CLASSES.items():  # a run stores the defaults of its classes too
                values |= {f"{part}_options": None} if changes.get(part) in ours else {}
            if changes.get("critic", MATCH_CRITIC) not in CRITICS:
                values["critic_layers"] = None
            settings = cls(**values | changes)
            if "algo" in values and (str(values["algo"]).lower() == "sb3") != (
                settings.algo == "sb3"
            ):
                raise InputError(f"its settings are for algo {values['algo']}")
        except InputError as error:
            if getattr(error, "setting", None) in changes:
                raise
            raise InputError(f"{path}: {error}") from None
        if "entropy" in changes and "final_entropy" not in changes:
            settings = settings.replace(final_entropy=min(settings.final_entropy, settings.entropy))
        return settings._in(file.parent)


_FIELDS = TrainSettings.model_fields
SETTING_NAMES = tuple(_FIELDS)
_GROUP_STARTS = {
    "the run": "algo",
    "the game": SETTING_NAMES[0],
    "the networks": "policy",
    "learning": "games",
    "checks and checkpoints": "check_seconds",
    "the machine": "device",
}


def setting_groups() -> dict[str, tuple[str, ...]]:
    """The settings' names by subject, for the command's help and the manual."""
    starts = {title: SETTING_NAMES.index(first) for title, first in _GROUP_STARTS.items()}
    stops = dict(pairwise([*sorted(starts.values()), len(SETTING_NAMES)]))
    return {title: SETTING_NAMES[start : stops[start]] for title, start in starts.items()}


def describe_setting(name: str) -> str:
    """What a setting does, with its default."""
    default, notes = _FIELDS[name].default, [f"{_ALGO_OF[name]} only"] if name in _ALGO_OF else []
    if default is not None and default is not False:
        notes.append(f"default: {','.join(map(str, as_list(default)))}")
    return f"{_FIELDS[name].description}" + (f" ({'; '.join(notes)})" if notes else "")


def by_our_names(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A name may be spelled as its flag is, in any letter case, or as another library has it."""
    renamed: dict[str, Any] = {}
    for key, value in settings.items():
        name = key.strip().lower().replace("-", "_")
        if name in NEAR_SYNONYMS:
            raise InputError(f"unknown setting {key!r}; did you mean {NEAR_SYNONYMS[name]!r}?")
        if (name := SYNONYMS.get(name, name)) in renamed:
            raise InputError(f"{name} is set twice")
        renamed[name] = value
    check_keys("setting", renamed, (*SETTING_NAMES, "mini"))
    return renamed


def _overruling(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Changes to lay over other settings. `mini` must win over those, as any change does."""
    changes = by_our_names(changes)
    return spell_out_mini(changes) if changes.get("mini") else changes


def _named_game(given: Mapping[str, Any]) -> dict[str, Any]:
    """The game of the first run that the settings name. `init` brings all its table sizes."""
    opponent = _read_opponent("opponent", given.get("opponent", SELF))
    opponents = opponent if isinstance(opponent, dict) else [opponent]
    if start := checkpoint_of(given.get("init")):
        tables = start.configs
        settings = {"players": [table.num_players for table in tables], "reward": tables[0].reward}
        if start.variants:
            return settings | start.variants
    elif named_games(agents := [*opponents, given.get("check_against")]):
        tables = [choose_game(agents)]
        settings = {"players": [tables[0].num_players]}
    else:
        return {}
    return settings | {name: getattr(tables[0], name) for name in GAME_OPTIONS}


class _SettingError(InputError):
    setting: object


def _first_mistake(error: ValidationError) -> InputError:
    first = error.errors()[0]
    name, rule = first["loc"][0], re.sub(r"^\w+ should| after validation.*", "", first["msg"])
    ours = first.get("ctx", {}).get("error")
    mistake = _SettingError(ours or f"{name} must{rule}, not {shown(first['input'])}")
    mistake.setting = name
    return mistake


def upgrade(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A run's stored settings, with what earlier releases left unsaid.

    Those are the standard rules and, before there were presets, plain PPO with its networks. Such
    a run's policy tells which `champion` it started from.
    """
    values = {name: option.default for name, option in GAME_OPTIONS.items()} | dict(stored)
    if "preset" not in values:
        values["preset"] = "plain"
        values |= {name: values.get(name) or PLAIN[name] for name in ("policy", "critic")}
        if str(values.get("init")).lower() == "champion":
            values["init"] = "champion-v0" if values["policy"] == MOVE_SCORER else "champion-v1"
    return values


def _parse(text: str) -> dict[str, Any]:
    try:
        values = tomllib.loads(text, parse_float=Decimal)  # so that 1.000 is not taken for 1
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{error}; {_advice(text, str(error))}") from None
    for name, value in values.items():
        check_decoded(name, json.dumps(value, ensure_ascii=False, default=str))
    if "format" not in values:
        return by_our_names(values)
    if (version := values.pop("format")) != SETTINGS_FORMAT:
        raise InputError(
            f"its format is {shown(version)}, and this release reads {SETTINGS_FORMAT}"
        )
    if "max_turns" not in values:
        return by_our_names(values)
    values = upgrade({"deck": {}} | by_our_names(values))  # `to_toml` wrote it
    # What the run took as a default stays one, so that it gives way to changes as it did then.
    run = TrainSettings(**values)
    free = {name for case in CASES for name in case.defaults} - {"reward"}
    free -= set(WIDTHS if run.init else ())
    return values | {name: None for name in free if getattr(run, name) == run._defaults[name]}


def _advice(text: str, error: str) -> str:
    """For the line that the parser's error names."""
    number = re.search(r"line (\d+)", error)
    name, _, value = text.split("\n")[int(number[1]) - 1 if number else -1].partition("=")
    if "\N{NO-BREAK SPACE}" in name + value:
        return "that line has a no-break space, which TOML does not take for a space"
    try:
        as_integer(name.strip(), value.partition("#")[0])
    except InputError as misspelt:
        return str(misspelt)
    return (
        "in TOML, write a number as 1.5, a list as [1, 5], and text such as '2-6' in single quotes"
    )
