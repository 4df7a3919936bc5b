"""A second implementation of the rules: slow, plain, and sharing no code with the engine.

It works on position dicts. It has no generator: where chance decides (a deal, a reshuffle), it
reads the outcome from the engine's next position and asserts that the rules allow it.
"""

import copy
from collections import Counter
from dataclasses import dataclass, field

VALUES = range(1, 11)
STANDARD_DECK = {
    **dict.fromkeys(range(1, 7), 6),
    **dict.fromkeys(range(7, 11), 5),
    "farmer": 5,
    "boar": 5,
    "lucky": 3,
    "dung": 3,
}
SPECIAL_PENALTIES = {"farmer": 10, "boar": 10, "lucky": 10, "dung": 15}
POSITION_KEYS = (
    "hands",
    "top",
    "discard",
    "specials",
    "draw",
    "player",
    "pending",
    "boar_cards",
    "grunt_due",
    "round",
    "starter",
    "turn",
    "passes",
    "scores",
)


@dataclass(frozen=True)
class Move:
    kind: str
    cards: tuple = ()  # what leaves the hand; pigs in the order in which they are laid
    top: int | None = None  # the value that the last pig stands for
    seats: int = 0  # how far a dung heap travels
    grunts: int = 0


def _all_moves():
    faces = [(value, value) for value in VALUES] + [("lucky", value) for value in VALUES]
    moves = [Move("draw")]
    moves += [Move("match", (card,), value) for card, value in faces]
    for under in [*VALUES, "lucky"]:
        moves += [Move("pair", (under, card), value) for card, value in faces]
    moves += [Move("farmer", ("farmer",)), Move("boar_back", ("boar",))]
    moves += [Move("boar", ("boar", card), value) for card, value in faces]
    moves += [Move("dung", seats=seats) for seats in range(1, 6)]
    moves += [Move("lucky_dung", seats=seats) for seats in range(1, 6)]
    moves += [Move("grunt", grunts=grunts) for grunts in range(3)]
    return moves


MOVES = _all_moves()  # indexed by action id


def is_pig(card):
    return card == "lucky" or card in VALUES


def in_order(cards):
    return sorted(cards, key=lambda card: (isinstance(card, str), card))


def plain(position):
    """A copy of the keys that the rules speak of, with hands and specials in one order."""
    result = {key: copy.copy(position[key]) for key in POSITION_KEYS}
    result["hands"] = [in_order(hand) for hand in position["hands"]]
    result["specials"] = in_order(position["specials"])
    return result


def all_cards(position):
    cards = Counter(position["draw"] + position["discard"] + position["specials"])
    for hand in position["hands"]:
        cards.update(hand)
    return cards


def card_penalty(card):
    return SPECIAL_PENALTIES.get(card, card)


def hand_penalty(hand, three_dung_score=-30):
    if hand.count("dung") == 3:
        return three_dung_score + sum(card_penalty(card) for card in hand if card != "dung")
    return sum(card_penalty(card) for card in hand)


def win_rewards(scores):
    n, winners = len(scores), scores.count(min(scores))
    shares = [1 / winners if score == min(scores) else 0 for score in scores]
    return [(n * share - 1) / (n - 1) for share in shares]


def points_rewards(penalties):
    opponents = len(penalties) - 1
    return [((sum(penalties) - own) / opponents - own) / 100 for own in penalties]


def sum_is_right(a, b, top):
    return a + b == top or abs(a - b) == top


@dataclass
class Outcome:
    position: dict  # after the match, only its hands and scores mean anything
    rewards: list
    over: bool = False
    events: set = field(default_factory=set)  # what happened, so tests can show what they reach


class Rules:
    def __init__(
        self,
        num_players=4,
        rounds=4,
        grunt="auto",
        reward="win",
        max_turns=1000,
        deck=None,
        hand_size=7,
        lucky_alone="match",
        farmer_passes=False,
        boar_pig="any",
        three_dung_score=-30,
    ):
        self.hand_size = hand_size
        self.lucky_alone = lucky_alone
        self.farmer_passes = farmer_passes
        self.boar_pig = boar_pig
        self.three_dung_score = three_dung_score
        self.n = num_players
        self.rounds = rounds
        self.grunt = grunt
        self.reward = reward
        self.max_turns = max_turns
        self.deck = +Counter({**STANDARD_DECK, **(deck or {})})

    def move(self, position, action):
        """The action's move. A dung heap's pig follows from the size of the receiving hand."""
        move = MOVES[action]
        if move.kind in ("dung", "lucky_dung"):
            size = len(position["hands"][(position["player"] + move.seats) % self.n])
            pig = size if move.kind == "dung" else "lucky"
            return Move(move.kind, ("dung", pig), size, move.seats)
        return move

    def is_legal(self, position, action):
        move = self.move(position, action)
        if position["grunt_due"] or move.kind == "grunt":
            return position["grunt_due"] and move.kind == "grunt"
        hand = position["hands"][position["player"]]
        for card in move.cards:
            if hand.count(card) < move.cards.count(card):
                return False
        if move.kind == "draw":
            return True
        if position["pending"] == "boar" or move.kind == "boar_back":
            return position["pending"] == "boar" and move.kind == "boar_back"
        if move.kind == "match":
            is_free = self.lucky_alone == "any" and position["pending"] is None
            return move.top == position["top"] or (is_free and move.cards == ("lucky",))
        if position["pending"] == "farmer":
            return self.farmer_passes and move.kind == "farmer"
        if move.kind == "pair":
            values = VALUES if move.cards[0] == "lucky" else [move.cards[0]]
            return any(sum_is_right(value, move.top, position["top"]) for value in values)
        if move.kind in ("dung", "lucky_dung"):
            return move.seats < self.n and move.top in VALUES
        if move.kind == "boar":
            return self.boar_pig == "any" or move.top == position["top"]
        return True  # a farmer

    def legal_actions(self, position):
        return [action for action in range(len(MOVES)) if self.is_legal(position, action)]

    def check_deal(self, position, *, round, starter, scores):
        """Assert that a round may begin like this."""
        assert all_cards(position) == self.deck
        assert [len(hand) for hand in position["hands"]] == [self.hand_size] * self.n
        assert position["top"] in VALUES
        assert starter in range(self.n)
        assert plain(position) == {
            **plain(position),
            "discard": [position["top"]],
            "specials": [],
            "player": starter,
            "pending": None,
            "boar_cards": 0,
            "grunt_due": False,
            "round": round,
            "starter": starter,
            "turn": 0,
            "passes": 0,
            "scores": scores,
        }

    def apply(self, position, action, engine):
        """Play an action. `engine` is the engine's next position, read for chance alone."""
        assert self.is_legal(position, action)
        move = self.move(position, action)
        p = plain(position)
        hand = p["hands"][p["player"]]
        events = {move.kind}
        if move.kind == "match" and move.top != p["top"]:
            events.add("lucky_names_top")
        if move.kind == "farmer" and p["pending"] == "farmer":
            events.add("farmer_passed")

        if move.kind == "grunt":
            if move.grunts != len(hand):
                events.add("wrong_grunt")
                self._draw(p, 2, engine, events)
            p["grunt_due"] = False
            p["player"] = (p["player"] + 1) % self.n
            return Outcome(plain(p), [0] * self.n, events=events)

        passed = False
        if move.kind == "draw":
            wanted = p["boar_cards"] if p["pending"] == "boar" else 1
            passed = self._draw(p, wanted, engine, events) == 0
        for card in move.cards:
            hand.remove(card)
            if is_pig(card):
                p["discard"].append(card)
                p["top"] = move.top
            elif card == "dung":
                p["hands"][(p["player"] + move.seats) % self.n].append(card)
            else:
                p["specials"].append(card)

        if move.kind == "farmer":
            p["pending"] = "farmer"
        elif move.kind == "boar":
            p["pending"], p["boar_cards"] = "boar", move.top
        elif move.kind != "boar_back":
            p["pending"], p["boar_cards"] = None, 0
        p["turn"] += 1
        p["passes"] = p["passes"] + 1 if passed else 0
        if passed:
            events.add("pass")

        if all(card == "dung" for card in hand):
            events.add("only_dung" if hand else "out")
        elif p["passes"] >= self.n:
            events.add("all_passed")
        elif p["turn"] >= self.max_turns:
            events.add("max_turns")
        else:
            if self.grunt == "manual" and len(hand) in (1, 2):
                p["grunt_due"] = True
            else:
                p["player"] = (p["player"] + 1) % self.n
            return Outcome(plain(p), [0] * self.n, events=events)
        return self._end_round(p, engine, events)

    def _draw(self, p, wanted, engine, events):
        hand = p["hands"][p["player"]]
        for drawn in range(wanted):
            if not p["draw"]:
                self._reshuffle(p, wanted - drawn, engine, events)
            if not p["draw"]:
                events.add("short_draw")
                return drawn
            hand.append(p["draw"].pop(0))
        return wanted

    def _reshuffle(self, p, wanted, engine, events):
        cards = p["discard"][:-1] + p["specials"]
        if not cards:
            return
        events.add("reshuffle")
        p["discard"], p["specials"] = p["discard"][-1:], []
        seat, count = p["player"], min(wanted, len(cards))
        hand = p["hands"][seat]
        if engine["round"] == p["round"] or engine.get("over"):
            taken = list((Counter(engine["hands"][seat]) - Counter(hand)).elements())
            p["draw"] = taken + engine["draw"]
        else:
            # The round ended with this draw and the next deal hides it: only the score is left
            # to tell what was taken. Some `count` of the cards must add up to that.
            events.add("hidden_reshuffle")
            points = (
                engine["scores"][seat]
                - p["scores"][seat]
                - hand_penalty(hand, self.three_dung_score)
            )
            ways = {(0, 0): []}
            for card in cards:
                for (size, total), way in list(ways.items()):
                    if size < count:
                        ways.setdefault((size + 1, total + card_penalty(card)), [*way, card])
            assert (count, points) in ways, f"no {count} of {cards} are worth {points}"
            taken = ways[count, points]
            p["draw"] = taken + list((Counter(cards) - Counter(taken)).elements())
        assert len(taken) == count
        assert Counter(p["draw"]) == Counter(cards)

    def _end_round(self, p, engine, events):
        penalties = [hand_penalty(hand, self.three_dung_score) for hand in p["hands"]]
        if any(hand.count("dung") == 3 for hand in p["hands"]):
            events.add("bonus")
        p["scores"] = [old + new for old, new in zip(p["scores"], penalties, strict=True)]
        over = p["round"] + 1 == self.rounds
        if self.reward == "points":
            rewards = points_rewards(penalties)
        else:
            rewards = win_rewards(p["scores"]) if over else [0] * self.n
        if over:
            if p["scores"].count(min(p["scores"])) > 1:
                events.add("tie")
            return Outcome(plain(p), rewards, over=True, events=events)
        starter = (p["starter"] + 1) % self.n
        self.check_deal(engine, round=p["round"] + 1, starter=starter, scores=p["scores"])
        return Outcome(plain(engine), rewards, events=events)
