"""One match between a person and agents."""

import contextlib
import secrets
import sys
from collections import Counter
from collections.abc import Sequence

import numpy as np

from zwijn_agents._errors import AgentError
from zwijn_agents._files import PathLike
from zwijn_agents._play.help import HOW_TO_GRUNT
from zwijn_agents._play.hint import Hint, rank_moves
from zwijn_agents._play.person import Leaving, Person
from zwijn_agents._play.screen import Screen
from zwijn_agents._play.story import ends_round, tell_scores, tell_turn
from zwijn_agents._players.loading import load_player
from zwijn_agents._players.runner import Runner
from zwijn_agents._records.append import append_records, check_record_file
from zwijn_agents._records.record import Record
from zwijn_agents._records.recorder import expected_length
from zwijn_agents._review.review import MAX_MOVES, review
from zwijn_agents._seeds import Purpose, derive_seed
from zwijn_agents._text import seat_names
from zwijn_env import BatchEnv, GameConfig, View
from zwijn_env._internal import check_seed, tell_grunting, tell_house_rules

_PERSON = 0  # the seat; the starter is random, so it gives no advantage
_ONLY_GAME = np.arange(1)


def play_match(
    opponents: Sequence[str],
    config: GameConfig,
    seed: int | None,
    screen: Screen,
    record: PathLike | None,
    sample: bool,
) -> None:
    """`opponents` has an agent for each other seat. A match that is left is recorded too."""
    seed = secrets.randbelow(10**9) if seed is None else check_seed(seed)
    if record is not None:
        check_record_file(record, expected_length(config, ("you", *opponents)))
    match = _Match(opponents, config, seed, screen, sample)
    try:
        match.play()
    except Leaving:
        print("You left the match.")
    except AgentError as error:
        raise AgentError(error._without_cards) from error.__cause__
    finally:
        saved = ""
        if record is not None and match.actions:
            append_records(record, [match.record()])
            saved = f" It is saved in {record}."
        print(f"\n--seed {seed} deals this match again.{saved}", flush=True)
    if (played := match.record()).over and len(played.actions) <= MAX_MOVES:
        _offer_review(played)


def _offer_review(record: Record) -> None:
    """Only a person at a terminal is asked: a program that pipes its moves expects the end."""
    if not sys.stdin.isatty():
        print("zwijn review shows what each move cost, in a match that --record has kept.")
        return
    with contextlib.suppress(EOFError):
        if input("Review the match? [y/N] ").strip().lower() in ("y", "yes", "j", "ja"):
            print(f"\n{review(record, progress=True)}")


class _Match:
    def __init__(
        self, opponents: Sequence[str], config: GameConfig, seed: int, screen: Screen, sample: bool
    ) -> None:
        self._config, self._seed, self._screen = config, seed, screen
        loaded = {
            spec: Runner(
                load_player(spec, derive_seed(seed, Purpose.AGENTS, index), config, sample)
            )
            for index, spec in enumerate(dict.fromkeys(opponents))
        }
        self._runners = {seat: loaded[spec] for seat, spec in enumerate(opponents, start=1)}
        self._adviser = loaded.get("champion")
        self._players = ("you", *opponents)
        self._names = seat_names(self._players)
        self._person = Person(config, self._names, screen, self._advise)
        self._batch = BatchEnv(1, seed, autoreset=False, config=config)
        self._step = self._batch.reset()
        self.actions: list[int] = []

    def play(self) -> None:
        print(f"You play against {', '.join(self._names[1:])}. `help` says what you can type.")
        if house_rules := tell_house_rules(self._config):
            print(house_rules)
        if self._config.grunt == "manual":
            print(tell_grunting(manual=True), HOW_TO_GRUNT, sep="\n")
        self._tell_deal(view := self._view())
        while view.to_move is not None:
            if view.to_move == _PERSON:
                action = self._person.choose(view).action
            else:
                action = self._runners[view.to_move].choose(self._batch, self._step, _ONLY_GAME)[0]
            self.actions.append(int(action))
            self._step = self._batch.step([action])
            before, view = view, self._view()
            self._tell(before, view)

    def record(self) -> Record:
        """Played anew from the moves, since Ctrl-C can fall between a move and its step."""
        step = self._batch.reset(seed=self._seed)
        for action in self.actions:
            step = self._batch.step([action])
        scores, over = tuple(step.scores[0].tolist()), bool(step.done[0])
        return Record(self._config, self._players, self._seed, tuple(self.actions), scores, over)

    def _view(self) -> View:
        mask = self._step.action_mask[0] * (self._step.player[0] == _PERSON)
        return View.of(self._batch.observe(_PERSON)[0], mask)

    def _advise(self) -> Hint:
        if self._adviser is None:
            self._adviser = Runner(load_player("champion", None, self._config))
        return rank_moves(self._adviser, self._batch, self._step)

    def _tell(self, before: View, after: View) -> None:
        if words := tell_turn(before, after, self._names):
            print(f"* {words}")
        if ends_round(before, after):
            print("", *tell_scores(before, after, self._names), sep="\n")
            if after.to_move is not None:
                self._tell_deal(after)
        elif before.to_move == _PERSON and (drawn := Counter(after.hand) - Counter(before.hand)):
            print(self._screen.cards(list(drawn.elements()), "  New: "))

    def _tell_deal(self, view: View) -> None:
        assert view.to_move is not None
        starter = self._names[view.to_move]
        print(f"\nRound {view.round + 1} begins with {starter}. The top is {view.top}.")
