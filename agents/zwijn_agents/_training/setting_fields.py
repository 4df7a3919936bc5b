"""Every setting of a training run, declared once. Flags, TOML files and docs follow from this."""

from collections.abc import Mapping
from dataclasses import InitVar, dataclass, field
from typing import Any

from zwijn_agents._players.game import read_deck
from zwijn_agents._storage.checkpoints import (
    LAYERS,
    MATCH_CRITIC,
    MOVE_LAYERS,
    ROUND_CRITIC,
    SITUATION_LAYERS,
)
from zwijn_agents._storage.files import PathLike
from zwijn_agents._training import readers
from zwijn_env import GameConfig
from zwijn_env._internal import MAX_HAND_SIZE, MAX_ROUNDS, MAX_SEED, MAX_TURNS, check_boolean


class Unset(int):
    """A default that can be told from the same number given."""


def _setting(default: Any, read: readers.Reader, doc: str, only: str | None = None) -> Any:
    """A dict as the default has one for each algo. `only` names the one algo that uses it."""
    facts = {"read": read, "doc": doc, "default": default, "only": only}
    return field(default=None if isinstance(default, dict) else default, metadata=facts)


def _by_algo(ppo: Any, sb3: Any) -> dict[str, Any]:
    return {"ppo": ppo, "sb3": sb3}


@dataclass(frozen=True, kw_only=True)
class SettingFields:
    """The fields of `TrainSettings`, which checks them."""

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
    mini: InitVar[bool] = _setting(
        False,
        check_boolean,
        "short for the mini game's options; those given beside it change them",
    )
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
        None, read_deck, "card counts that replace the standard ones, as boar=0,10=6"
    )
    hand_size: int = _setting(
        GameConfig.hand_size, readers.integer(1, MAX_HAND_SIZE), "cards dealt to each player"
    )
    lucky_alone: str = _setting(
        GameConfig.lucky_alone,
        readers.choice("match", "any"),
        "match: a lucky pig laid alone takes the top's value; any: it names a new top",
    )
    farmer_passes: bool = _setting(
        GameConfig.farmer_passes,
        check_boolean,
        "a farmer may answer a farmer, and the next player then faces it",
    )
    boar_pig: str = _setting(
        GameConfig.boar_pig,
        readers.choice("any", "match"),
        "any: every pig may go with a boar; match: only one of the top's value",
    )
    three_dung_score: int = _setting(
        GameConfig.three_dung_score,
        readers.integer(-30, 45),
        "what three dung heaps in one hand count together, from -30 to 45",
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
        "move-scorer, race-scorer, perceptron, recurrent, or your own as module:Class; if unset, "
        "that of init or else move-scorer",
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
    critic: str | None = _setting(
        None,
        readers.choice(ROUND_CRITIC, MATCH_CRITIC),
        "round: it values the rest of a round; match: it learns the chance of the match; if unset, "
        "that of init or else round",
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
    epochs: int = _setting(Unset(1), readers.integer(1, 100), "passes over an update's moves")
    advantages: str = _setting(
        "gae",
        readers.choice("gae", "paired"),
        "gae: from what followed a move; paired: against another move, in a copy of the game",
        only="ppo",
    )
    lookahead: int = _setting(
        0,
        readers.integer(0, 100),
        "with paired advantages, the moves that follow each of the two before the critic judges",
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
    prune: float = _setting(
        0.0,
        readers.number(1),
        "to save time, a scorer does not learn about untried moves with a lower probability",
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
        "the share of games that are played against earlier snapshots",
        only="ppo",
    )
    pool_size: int = _setting(
        8,
        readers.integer(1, 256),
        "earlier snapshots kept as opponents. Self-play under sb3 is always against these",
    )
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


FIELDS = SettingFields.__dataclass_fields__  # unlike `fields()`, this has `mini`
# Each group of settings, by its first.
GROUPS = {
    "algo": "the run",
    "mini": "the game",
    "policy": "the networks",
    "games": "learning",
    "check_seconds": "checks and checkpoints",
    "device": "the machine",
}
