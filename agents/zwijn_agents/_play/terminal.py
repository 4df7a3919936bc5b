"""A person's match in the terminal."""

import contextlib
import secrets
import sys
from collections import Counter
from collections.abc import Sequence

from zwijn_agents._common.errors import AgentError
from zwijn_agents._play.help import HOW_TO_GRUNT
from zwijn_agents._play.match import PERSON, Match
from zwijn_agents._play.person import Leaving, Person
from zwijn_agents._play.review import MAX_MOVES, review
from zwijn_agents._play.screen import Screen
from zwijn_agents._play.story import ends_round, format_scores, format_turn
from zwijn_agents._storage.files import PathLike
from zwijn_agents._storage.records import Record, append_records, check_record_file
from zwijn_env import GameConfig, View
from zwijn_env._internal import check_seed, format_grunting, format_house_rules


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
        check_record_file(record)
    match = Match([None, *opponents], config, seed, sample)
    try:
        _play(match, screen)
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


def _play(match: Match, screen: Screen) -> None:
    config, names = match.config, match.names
    person = Person(config, names, screen, match.hint)
    print(f"You play against {', '.join(names[1:])}. `help` says what you can type.")
    if house_rules := format_house_rules(config):
        print(house_rules)
    if config.grunt == "manual":
        print(format_grunting(manual=True), HOW_TO_GRUNT, sep="\n")
    _format_deal(match.view, names)
    while (before := match.view).to_move is not None:
        match.play(person.choose(before).action if before.to_move == PERSON else match.ask_agent())
        _format_move(before, match.view, names, screen)


def _format_move(before: View, after: View, names: Sequence[str], screen: Screen) -> None:
    if words := format_turn(before, after, names):
        print(f"* {words}")
    if ends_round(before, after):
        print("", *format_scores(before, after, names), sep="\n")
        if after.to_move is not None:
            _format_deal(after, names)
    elif before.to_move == PERSON and (drawn := Counter(after.hand) - Counter(before.hand)):
        print(screen.cards(list(drawn.elements()), "  New: "))


def _format_deal(view: View, names: Sequence[str]) -> None:
    assert view.to_move is not None
    print(f"\nRound {view.round + 1} begins with {names[view.to_move]}. The top is {view.top}.")
