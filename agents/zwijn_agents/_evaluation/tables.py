"""A tournament's unit of work, a table: who sits at which, and playing one in any process.

A table's result follows from the table and the terms alone, unless a clock runs out.
"""

import contextlib
import itertools
import math
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from zwijn_agents._common.errors import AgentError
from zwijn_agents._common.odds import win_shares
from zwijn_agents._common.seeds import Purpose, derive_seed, derive_seeds
from zwijn_agents._evaluation.arena import StyleCounter, play_seated
from zwijn_agents._evaluation.evaluate import deal_seeds, make_runners, play_table
from zwijn_agents._players.loading import AgentLike, agent_file, load_player
from zwijn_agents._players.programs import (
    EXITED,
    Clock,
    ProgramAgent,
    ProgramError,
    TooLateError,
    command_of,
)
from zwijn_agents._players.runner import Runner
from zwijn_agents._storage.records import Record
from zwijn_env import BatchEnv, GameConfig, View
from zwijn_env._internal import Array, illegal_action_message
from zwijn_env.actions import NUM_ACTIONS

_MOST_TABLES = 120  # for each agent at mixed tables: enough to balance its neighbours
_ISOLATED_MATCHES = 60  # of a pairing, in one table: whole turns of the seats at any size
_ONLY_GAME = np.arange(1)
# The columns of `Played.counts` after those of `StyleCounter`.
SECONDS, TIMED_MOVES, ANSWERS, BAD_ANSWERS = range(StyleCounter.ROUNDS + 1, StyleCounter.ROUNDS + 5)


class Terms(NamedTuple):
    """What all tables of a tournament share."""

    config: GameConfig
    seed: int
    sample: bool
    mixed: bool
    clock: Clock | None
    """None unless the agents are isolated."""

    @property
    def has_own_deals(self) -> bool:
        """Whether each match has a deal of its own. Otherwise each is played from every seat."""
        return self.mixed or self.clock is not None


class Table(NamedTuple):
    names: tuple[str, ...]
    """In the order of play. The last takes all seats that are left."""
    number: int
    """Tells it from other tables of these agents."""
    matches: int


class Played(NamedTuple):
    """A table's result. Each list but `forfeits` goes by the table's `names`."""

    wins: list[list[float]]
    """For each deal, the win rates."""
    forfeits: list[dict[str, Any]]
    """Each with the `name`, the `reason`, the `position`, the `errors` and the match's `record`."""
    counts: list[list[float]]
    """For the styles."""


def pairings(names: Sequence[str], matches: int, terms: Terms) -> list[Table]:
    """Each agent against copies of each other one."""
    is_duel, size = terms.config.num_players == 2, _ISOLATED_MATCHES if terms.clock else matches
    pairs = (itertools.combinations if is_duel else itertools.permutations)(names, 2)
    return [
        Table(pair, first, min(size, matches - first))
        for pair in pairs
        for first in range(0, matches, size)
    ]


def mixed_tables(
    names: Sequence[str], matches: int, terms: Terms, seated: Sequence[Table], number: int
) -> list[Table]:
    """The tables, from that `number`, that give each agent its matches beyond those `seated`.

    Those with the fewest matches sit down first. Among them, each next one is whoever has least
    often been that many seats after the others.
    """
    names, seats, size = sorted(names), terms.config.num_players, math.ceil(matches / _MOST_TABLES)
    counts, after = np.zeros(len(names)), np.zeros((seats, len(names), len(names)))
    weights = np.r_[0, 1, np.full(seats - 2, 0.3)]  # the next seat matters most
    weights = weights + np.roll(weights[::-1], 1)
    gaps = (np.arange(seats) - np.arange(seats)[:, None]) % seats
    orders = np.array([(0, *rest) for rest in itertools.permutations(range(1, seats))])
    generator = np.random.default_rng(derive_seed(terms.seed, Purpose.TOURNAMENT, number))

    def seat(table: Array, played: int) -> None:
        counts[table] += played
        after[gaps, table[:, None], table] += played

    for table in seated:
        seat(np.searchsorted(names, table.names), table.matches)
    tables: list[Table] = []
    while (lacking := matches - int(counts.min())) > 0:
        chosen: list[int] = []
        for place in range(seats):
            gap = place - np.arange(place)
            met = weights[gap] @ after[gap, np.array(chosen, int)]
            ranked = np.lexsort([generator.random(len(names)), met, counts])
            chosen.append(next(one for one in ranked if one not in chosen))
        ways = np.array(chosen)[orders]
        costs = (weights[gaps] * after[gaps, ways[..., None], ways[:, None]]).sum(axis=(1, 2))
        seat(best := ways[costs.argmin()], played := min(size, lacking))
        tables.append(Table(tuple(names[i] for i in best), number + len(tables), played))
    return tables


def play(
    table: Table,
    agents: Sequence[AgentLike],
    terms: Terms,
    folder: str,
    on_progress: Callable[[float], object] = lambda _: None,
) -> Played:
    """`folder` is where the programs among the `agents` run."""
    if terms.clock:
        return _play_isolated(table, agents, terms, folder, on_progress)
    config, seed, counter = terms.config, terms.seed, StyleCounter(len(agents))
    if terms.mixed:
        seed, deals, places = _own_deals(table, terms)
    here = [_in_folder(agent, config, folder) for agent in agents]
    runners = make_runners(here, seed, config, terms.sample)
    for place, runner in enumerate(runners):  # so that no table depends on those before it
        runner.player.reseed(derive_seed(seed, Purpose.AGENTS, place))
    wins: Any
    if terms.mixed:
        scores = play_seated(runners, places, config, deals, on_progress, [counter])
        wins = np.take_along_axis(win_shares(scores), places.argsort(axis=1), axis=1)
    else:
        deals = deal_seeds(seed, table.matches, config)
        wins = play_table(runners, config, deals, seed, on_progress, [counter]).deal_wins
    counts = [
        [*styles, runner.seconds, runner.timed_moves, runner.tally.answers, runner.tally.bad]
        for styles, runner in zip(counter.counts.tolist(), runners, strict=True)
    ]
    return Played(wins.tolist(), [], counts)


def _own_deals(table: Table, terms: Terms) -> tuple[int, Array, Array]:
    """The agents' seed, each match's deal, and by match and seat who sits there."""
    key = zlib.crc32("\n".join(table.names).encode(errors="surrogateescape")), table.number
    seats, turns = terms.config.num_players, table.number + np.arange(table.matches)[:, None]
    deals = derive_seeds(terms.seed, Purpose.TOURNAMENT, table.matches, *key)
    return derive_seed(terms.seed, Purpose.AGENTS, *key), deals, (np.arange(seats) - turns) % seats


def _play_isolated(
    table: Table,
    agents: Sequence[AgentLike],
    terms: Terms,
    folder: str,
    on_progress: Callable[[float], object],
) -> Played:
    seed, deals, places = _own_deals(table, terms)
    lineup, wins = np.minimum(range(terms.config.num_players), len(agents) - 1), []
    with contextlib.ExitStack() as stack:
        referee = _Referee(terms, seed, folder, stack)
        players = [referee.seat(table.names[i], agents[i], place) for place, i in enumerate(lineup)]
        for deal, order in zip(deals.tolist(), places, strict=True):
            shares = referee.play([players[place] for place in order], deal)
            wins.append([float(shares[lineup[order] == i].mean()) for i in range(len(agents))])
            on_progress(1)
    return Played(wins, referee.forfeits, [])


def _in_folder(agent: AgentLike, config: GameConfig, folder: str) -> AgentLike:
    return ProgramAgent(str(agent), config, None, None, folder) if command_of(agent) else agent


class _Seated(NamedTuple):
    runner: Runner
    program: ProgramAgent | None


class _Referee:
    """Plays one match at a time. A seat that fails is played by `greedy`, and cannot win."""

    def __init__(self, terms: Terms, seed: int, folder: str, stack: contextlib.ExitStack) -> None:
        self._terms, self._seed, self._folder, self._stack = terms, seed, folder, stack
        self._batch = BatchEnv(1, copy=False, autoreset=False, config=terms.config)
        self._greedy = Runner(
            load_player("greedy", derive_seed(seed, Purpose.AGENTS), terms.config)
        )
        self._cannot_start: set[ProgramAgent] = set()
        self.forfeits: list[dict[str, Any]] = []

    def seat(self, name: str, agent: AgentLike, place: int) -> _Seated:
        config, seed = self._terms.config, derive_seed(self._seed, Purpose.AGENTS, place)
        program = None
        if command_of(agent) or agent_file(agent):
            program = ProgramAgent(str(agent), config, seed, self._terms.clock, self._folder)
            self._stack.callback(program.close)
        player = load_player(program or agent, seed, config, self._terms.sample)
        player.name = name
        player.reseed(seed)
        return _Seated(Runner(player), program)

    def play(self, seated: Sequence[_Seated], deal: int) -> Array:
        """Each seat's share of the win."""
        batch, actions, failed = self._batch, list[int](), dict[int, dict[str, Any]]()
        step, numbers = batch.reset(seeds=[deal]), dict[int, int]()
        for runner, _ in seated:
            runner.forget(_ONLY_GAME)
        while not step.done[0]:
            runner, program = seated[seat := int(step.player[0])]
            try:
                if seat in failed or not program:  # a program is asked directly, which is faster
                    asked = self._greedy if seat in failed else runner
                    action = int(asked.choose(batch, step, _ONLY_GAME)[0])
                else:
                    action = self._ask(
                        program, numbers, seat, step.observation[0], step.action_mask[0]
                    )
            except (AgentError, ProgramError) as error:
                failed[seat] = self._forfeit(runner.name, program, error, len(actions) + 1)
                continue
            actions.append(action)
            step = batch.step(np.array([action]))
        scores = step.scores[0].tolist()
        for seat in numbers.keys() - failed.keys():
            if program := seated[seat].program:
                program.end_match(numbers[seat], scores[seat:] + scores[:seat])
        names = tuple(runner.name for runner, _ in seated)
        for forfeit in failed.values():
            record = Record(batch.config, names, deal, tuple(actions), tuple(scores))
            self.forfeits.append(forfeit | {"record": record.to_dict()})
        may_win = np.isin(range(len(seated)), list(failed), invert=True)
        shares: Array = win_shares(np.where(may_win, scores, np.inf)) * may_win
        return shares

    def _ask(
        self, program: ProgramAgent, numbers: dict[int, int], seat: int, seen: Array, mask: Array
    ) -> int:
        if program in self._cannot_start:  # or each match would wait for it again
            raise ProgramError("was too slow to start in an earlier match")
        if seat not in numbers:
            numbers[seat] = program.new_memory()
        action, _ = program.act_with_memory(
            {"observation": seen, "action_mask": mask}, numbers[seat]
        )
        if action >= NUM_ACTIONS or not mask[action]:
            cause = illegal_action_message(action, View.of(seen, mask), self._batch.config)
            raise ProgramError(f"made an illegal move: {cause}")
        return action

    def _forfeit(
        self, name: str, program: ProgramAgent | None, error: Exception, move: int
    ) -> dict[str, Any]:
        reason = error.args[0].removeprefix(f"the agent {name!r} ")
        if program and not program.has_started and isinstance(error, TooLateError):
            self._cannot_start.add(program)
        errors = program.close(at_once=True) if program else ""
        if reason == EXITED and errors.strip():
            reason += f": {errors.strip().splitlines()[-1][:200]}"
        position = self._batch.get_position(0)
        return {
            "name": name,
            "move": move,
            "reason": reason,
            "errors": errors,
            "position": position,
        }
