"""Asking the judge, or an agent, what it thinks of each legal move."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from zwijn_agents._common.errors import AgentError
from zwijn_agents._common.numbers import read_seed
from zwijn_agents._common.text import format_columns, printable
from zwijn_agents._play.judge import judge
from zwijn_agents._players.base import Context
from zwijn_agents._players.game import choose_game
from zwijn_agents._players.loading import AgentLike, load_player
from zwijn_agents._players.runner import Player, Runner
from zwijn_agents._players.search import Lookahead
from zwijn_agents._storage.files import NotJsonError, PathLike, parse_json, read_text
from zwijn_env import CARDS, BatchEnv, Card, GameConfig, InputError, Step, View
from zwijn_env._internal import (
    count_cards,
    fill_hands,
    format_demand,
    format_house_rules,
    name_pig,
    options_of,
)
from zwijn_env.actions import NUM_ACTIONS, Move
from zwijn_env.notation import name_move

_LEGEND = (
    "The champion's probability is its first impression. The cost comes from thinking ahead: it\n"
    "is the chance of the match that a move gives away, in percentage points."
)


def load_position(path: PathLike) -> dict[str, Any]:
    """A position from a JSON file, in any letter case. The game checks it when it is used."""
    # No value of a position depends on its case.
    text = read_text(path).lower()
    if not text.strip():
        raise InputError(f"{path} is empty")
    if '"actions"' in text:
        raise InputError(f"{path} holds records, not a position; `zwijn replay` shows those")
    try:
        position = parse_json(text)
    except NotJsonError as error:
        raise InputError(f"{path}, line {error.line}: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(position, dict):
        raise InputError(f"{path} must hold a JSON object with 'hands' and 'top'")
    return position


def lay_out_cards(
    config: GameConfig,
    hand: Sequence[Card],
    top: int,
    top_is_lucky: bool,
    others: Sequence[int],
    laid: Sequence[Card],
) -> dict[str, Any]:
    """The cards of a position in which seat 0 sees this. The other hands are any that fit."""
    deck = Counter(dict(zip(CARDS, config.card_counts, strict=True)))
    seen = Counter([*hand, *laid])
    # Where every such pig is elsewhere, the top can only be a lucky pig.
    all_elsewhere = seen[top] == deck[top] and seen["lucky"] < deck["lucky"]
    top_card: Card = "lucky" if top_is_lucky or all_elsewhere else top
    seen[top_card] += 1
    for card, count in seen.items():
        if count > deck[card]:
            raise InputError(
                f"that makes {count} of the card {card}, and the deck has {deck[card]}"
            )
    if "dung" in laid:
        raise InputError("a dung heap is never laid on a pile: it goes into a hand")
    unseen = list((deck - seen).elements())  # with the dung heaps last
    if sum(others) > len(unseen):
        raise InputError(f"the others hold {sum(others)}, but just {count_cards(len(unseen))} left")
    hands = fill_hands(others, [0] * len(others), unseen)
    specials = [card for card in laid if card in ("farmer", "boar")]
    return {
        "hands": [list(hand), *hands],
        "top": top,
        "discard": [*(card for card in laid if card not in specials), top_card],
        "specials": specials,
    }


class RankedMove(NamedTuple):
    """A legal move, and the probability that the agent gives it."""

    move: Move
    words: str
    probability: float


@dataclass(frozen=True)
class Hint:
    """Every legal move of the seat to move, the best first."""

    agent: str
    view: View
    moves: tuple[RankedMove, ...]
    config: GameConfig | None = None
    costs: tuple[float, ...] = ()
    """If the judge ranks: for each move, the loss that a review would give it."""

    def to_dict(self) -> dict[str, Any]:
        """The ranking as plain JSON data."""
        moves = [
            {"action": move.action, "words": words, "probability": probability}
            for move, words, probability in self.moves
        ]
        for entry, cost in zip(moves, self.costs, strict=False):
            entry["cost"] = cost
        return {"agent": self.agent, "moves": moves}

    def __str__(self) -> str:
        view, config = self.view, self.config or GameConfig()
        top = name_pig(view.top, view.top_is_lucky)
        others = ", ".join(map(count_cards, view.opponent_hand_sizes))
        lines = [
            f"Hand {' '.join(map(str, view.hand))} | top {top} | the others hold {others}",
            f"Round {view.round + 1} of {view.rounds} | scores {', '.join(map(str, view.scores))}",
            *filter(None, [format_house_rules(config), format_demand(view, config)]),
        ]
        rows = [[ranked.words, f"{ranked.probability:.1%}"] for ranked in self.moves]
        header = ["move", printable(self.agent)]
        if not self.costs:
            return "\n".join([*lines, "", format_columns(header, rows)])
        rows = [[*row, f"{100 * cost:.1f}"] for row, cost in zip(rows, self.costs, strict=True)]
        return "\n".join([*lines, "", format_columns([*header, "cost"], rows), "", _LEGEND])


def hint(
    position: Mapping[str, Any],
    agent: AgentLike | None = None,
    config: GameConfig | None = None,
    seed: int = 0,
) -> Hint:
    """Rank the moves of the seat to move in a position, from only what that seat sees.

    They are ranked by their cost, as a review judges it, or else by that `agent`'s probabilities.
    The game is the position's own. For one that holds no options it is `config`, or else that of
    the run that is named. An agent without `probabilities` gives its choice a probability of 1.
    """
    config = config or game_of(position, agent, {})
    seed = seed if seed is None else read_seed(seed)
    batch = BatchEnv(1, seed, config=config)
    try:
        step = batch.reset(positions=[position])
    except InputError as error:
        raise InputError(str(error).removeprefix("game 0: ")) from None
    if agent is None:
        return judge_moves(batch, step, seed or 0)
    return rank_moves(Runner(load_player(agent, seed, config)), batch, step)


def game_of(position: Mapping[str, Any], agent: object, given: Mapping[str, Any]) -> GameConfig:
    """The position's game, or else the agent's at that table, with the `given` options."""
    own = options_of(position)
    needed: dict[str, Any] = {"num_players": own.num_players}
    if own.grunt == "manual":  # as it must be, where a grunt is due
        needed["grunt"] = own.grunt
    return choose_game([position, agent], None, {**needed, **given}, own.num_players)


def judge_moves(batch: BatchEnv, step: Step, seed: int = 0, most: int | None = None) -> Hint:
    """For the seat to move in a batch of one game. With `most`, only the likeliest and the best."""
    lookahead = Lookahead("the hint's judge", batch.config)
    liked = rank_moves(Runner(Player("champion", lookahead.player, "")), batch, step)
    ranked = {each.move.action: each for each in liked.moves}
    judged = judge(lookahead, step.observation[0], step.action_mask[0], [*ranked][:most], seed)
    costs = {each.best: 0.0 for each in judged if each.loss}
    costs |= {action: each.loss for action, each in zip(ranked, judged, strict=False)}
    order = sorted(costs, key=costs.__getitem__)
    moves = tuple(ranked[action] for action in order)
    return replace(liked, moves=moves, costs=tuple(costs[action] for action in order))


def rank_moves(runner: Runner, batch: BatchEnv, step: Step) -> Hint:
    """For the seat to move in a batch of one game."""
    view = View.of(step.observation[0], step.action_mask[0])
    if runner.player.has_probabilities:
        probs = _ask_probabilities(runner, step, batch.config)
    else:
        probs = np.arange(NUM_ACTIONS) == runner.choose(batch, step, np.arange(1))
    moves = [RankedMove(m, name_move(m, view), float(probs[m.action])) for m in view.legal_moves]
    moves.sort(key=lambda ranked: -ranked.probability)
    return Hint(runner.name, view, tuple(moves), batch.config)


def _ask_probabilities(runner: Runner, step: Step, config: GameConfig) -> Any:
    agent = runner.player.told(Context(config, runner.tally))
    try:
        answer = agent.probabilities(step.observation.copy(), step.action_mask.copy())
        probs = np.array(answer.tolist() if hasattr(answer, "tolist") else answer, float)
    except Exception as error:
        fault = f"raised {type(error).__name__}: {error}"
        raise AgentError(f"probabilities() of the agent {runner.name!r} {fault}") from error
    if probs.shape != step.action_mask.shape or not ((probs >= 0) & (probs < 1.001)).all():
        raise AgentError(
            f"probabilities() of the agent {runner.name!r} must return numbers from 0 to 1 in "
            f"the shape (rows, {NUM_ACTIONS})"
        )
    return probs[0]
