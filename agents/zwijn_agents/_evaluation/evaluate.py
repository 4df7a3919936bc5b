"""Who wins at one table, and how sure that is."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zwijn_agents._common.numbers import read_integer, read_seed
from zwijn_agents._common.odds import win_shares
from zwijn_agents._common.progress import ProgressBar
from zwijn_agents._common.seeds import Purpose, derive_seed, derive_seeds
from zwijn_agents._common.signals import raising_on_signals
from zwijn_agents._common.text import format_columns, percent_with_interval, printable
from zwijn_agents._evaluation.arena import (
    Callback,
    Recorder,
    every_order,
    play_all,
    play_deals,
    ranks_by_name,
)
from zwijn_agents._evaluation.statistics import rate_interval
from zwijn_agents._players.game import changed_rules, choose_game
from zwijn_agents._players.loading import AgentLike, load_player, name_of
from zwijn_agents._players.runner import Runner
from zwijn_agents._storage.files import PathLike
from zwijn_env import ENV_VERSION, GameConfig, InputError
from zwijn_env._internal import Array

MAX_MATCHES = 10_000_000


@dataclass(frozen=True)
class AgentResult:
    """One agent's figures, per seat that it played. A win shared by k counts 1/k."""

    name: str
    win_rate: float
    win_rate_ci: tuple[float, float]
    mean_score: float
    bad_answer_rate: float | None = field(default=None, repr=False)
    """Of a `TextAgent`: the share of its answers at this table that held no legal move."""

    def _to_dict(self) -> dict[str, Any]:
        figures = asdict(self) | {"win_rate_ci": list(self.win_rate_ci)}
        return {key: value for key, value in figures.items() if value is not None}


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The summary, and each deal's outcome. Equal seeds give equal deals, for paired tests."""

    agents: tuple[AgentResult, ...]
    config: GameConfig
    seed: int
    deal_seeds: NDArray[np.uint64] = field(repr=False)
    """[deals], the seed of each deal's matches."""
    deal_wins: NDArray[np.float64] = field(repr=False)
    """[deals, agents], the win rate within each deal."""
    deal_scores: NDArray[np.float64] = field(repr=False)
    """[deals, agents], the mean score within each deal."""
    keep_order: bool = False
    """Whether three or more agents always sat round the table in the order given."""
    partial: bool = False
    """Whether it was stopped. It then holds the deals that were finished."""

    @property
    def num_players(self) -> int:
        return self.config.num_players

    @property
    def matches(self) -> int:
        return len(self.deal_seeds) * self.num_players

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain JSON data."""
        return {
            **marks(partial=self.partial, keep_order=self.keep_order),
            "matches": self.matches,
            "num_players": self.num_players,
            "deals": len(self.deal_seeds),
            "seed": self.seed,
            "env_version": ENV_VERSION,
            "game_options": self.config.to_dict(),
            "agents": [agent._to_dict() for agent in self.agents],
        }

    def __str__(self) -> str:
        rows = [
            [a.name, percent_with_interval(a.win_rate, a.win_rate_ci), f"{a.mean_score:.1f}"]
            for a in self.agents
        ]
        header = ["agent", "win rate (95% interval)", "mean score"]
        if any(agent.bad_answer_rate is not None for agent in self.agents):
            header.append("bad answers")
            for row, agent in zip(rows, self.agents, strict=True):
                row.append("" if agent.bad_answer_rate is None else f"{agent.bad_answer_rate:.1%}")
        deals = f"{len(self.deal_seeds):,} deal{'s' * (len(self.deal_seeds) > 1)}"
        order = ", always in the order given" * self.keep_order
        return (
            f"{format_partial('deals')}\n" * self.partial
            + f"{self.matches:,} matches of {format_game(self.config)}: {deals} from every seat"
            + f"{order}, seed {self.seed}. Equals would win {1 / self.num_players:.1%}.\n\n"
            + format_columns(header, rows)
        )


def marks(**given: Any) -> dict[str, Any]:
    """For JSON and CSV: what only a result that is out of the ordinary says about itself."""
    return {name: value for name, value in given.items() if value}


def format_partial(parts: str) -> str:
    return f"This result is partial: it has only the {parts} that were finished before a stop."


def format_game(config: GameConfig) -> str:
    rules = changed_rules(config)
    return f"{config.num_players} players" + (f", with {rules}" if rules else "")


def evaluate(
    agents: Sequence[AgentLike],
    config: GameConfig | None = None,
    matches: int = 4000,
    seed: int = 0,
    *,
    progress: bool = False,
    record: PathLike | None = None,
    sample: bool = False,
    keep_order: bool = False,
) -> Evaluation:
    """Play each deal once from every seat; `matches` is rounded up to whole deals.

    Of two agents, the first plays against copies of the second. With one for each seat, they
    share the table, in every order equally often, unless you `keep_order`. Each is a live agent,
    or anything that `load_agent` takes. The game is `config`, or else that of the first run or
    checkpoint among them. `record` is a file to which the matches are added. With `sample`, the
    runs and checkpoints that are named draw their moves from their softmax.
    """
    check_agent_list(agents)
    a_seat_each = {"num_players": len(agents)} if config is None and len(agents) > 2 else {}
    config, seed = choose_game(agents, config, a_seat_each), read_seed(seed)
    if len(agents) not in (2, config.num_players):
        wanted = " or ".join(map(str, sorted({2, config.num_players})))
        raise InputError(
            f"a table of {config.num_players} players takes {wanted} agents, not {len(agents)}"
        )
    deals = deal_seeds(seed, matches, config)
    if keep_order or len(agents) == 2:
        runners = make_runners(agents, seed, config, sample)
    else:  # each agent's own random choices follow from its name, as its places do
        by_name = make_runners(sorted(agents, key=name_of), seed, config, sample)
        runners = [by_name[rank] for rank in ranks_by_name(list(map(name_of, agents)))]
    if record is None:
        return run_table(runners, config, deals, seed, progress, [], keep_order)
    recorder = Recorder(record, [runner.name for runner in runners], config)
    with raising_on_signals(), recorder:  # so that a signal keeps the finished matches too
        return run_table(runners, config, deals, seed, progress, [recorder], keep_order)


def check_agent_list(agents: Sequence[AgentLike]) -> None:
    if isinstance(agents, str | os.PathLike) or not isinstance(agents, Sequence):
        raise InputError("agents must be a list, as ['greedy', 'random']")


def deal_seeds(
    seed: int, matches: int, config: GameConfig, purpose: Purpose = Purpose.EVALUATION_DEALS
) -> NDArray[np.uint64]:
    deals = -(-read_integer("matches", matches, 1, MAX_MATCHES) // config.num_players)
    return derive_seeds(seed, purpose, deals)


def make_runners(
    agents: Sequence[AgentLike], seed: int, config: GameConfig, sample: bool = False
) -> list[Runner]:
    return [
        Runner(load_player(agent, derive_seed(seed, Purpose.AGENTS, index), config, sample))
        for index, agent in enumerate(agents)
    ]


def run_table(
    runners: Sequence[Runner],
    config: GameConfig,
    deals: NDArray[np.uint64],
    seed: int,
    progress: bool = False,
    callbacks: Sequence[Callback] = (),
    keep_order: bool = False,
) -> Evaluation:
    """`play_table`, with a progress bar of its own."""
    label = printable(" v ".join(runner.name for runner in runners))
    with ProgressBar(label, len(deals) * config.num_players, progress) as bar:
        return play_table(runners, config, deals, seed, bar.add, callbacks, keep_order=keep_order)


def play_table(
    runners: Sequence[Runner],
    config: GameConfig,
    deals: NDArray[np.uint64],
    seed: int,
    on_progress: Callable[[float], object],
    callbacks: Sequence[Callback] = (),
    *,
    keep_order: bool = False,
    full_batches: bool = False,
) -> Evaluation:
    """Evaluate runners on these deals. The last runner takes all the seats that are left.

    An agent that is asked one turn at a time may be slow, so it plays a few matches at once. That
    changes the others' random choices, which is why a suite asks for `full_batches`.
    """
    players, has_orders = np.arange(config.num_players), len(runners) > 2
    lineup = np.minimum(players, len(runners) - 1)
    places = np.broadcast_to(players, (len(deals), len(players)))
    if has_orders and not keep_order:
        names = [runner.name for runner in runners]
        places = every_order(names, len(deals), derive_seed(seed, Purpose.EVALUATION_DEALS, 1))
    few_at_once = not (full_batches or all(runner.player.takes_batches for runner in runners))
    earlier = [replace(runner.tally) for runner in runners]  # a runner may play at many tables

    def summarise(batches: list[Array], partial: bool) -> Evaluation:
        scores = np.concatenate(batches)
        wins, points = (_by_runner(x, lineup) for x in (win_shares(scores), scores))
        results = tuple(
            AgentResult(
                runner.name,
                float(won.mean()),
                rate_interval(won),
                float(scored.mean()),
                runner.tally.bad_rate(since=before),
            )
            for runner, before, won, scored in zip(runners, earlier, wins.T, points.T, strict=True)
        )
        played, kept_order = deals[: len(scores)], has_orders and bool(keep_order)
        return Evaluation(results, config, seed, played, wins, points, kept_order, partial)

    return play_all(
        play_deals(runners, lineup, places, config, deals, on_progress, callbacks, few_at_once),
        summarise,
    )


def _by_runner(values: Array, lineup: Array) -> Array:
    """[deals, runners]: the means of [deals, rotations, players]."""
    means = [values[:, :, lineup == index].mean(axis=(1, 2)) for index in np.unique(lineup)]
    return np.stack(means, axis=1)
