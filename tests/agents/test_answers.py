"""Finding the move in a chatty answer, and never one that was not meant."""

import pytest

from zwijn_agents import TextAgent
from zwijn_env import GameConfig, notation, zwijn_v0

TABLE = {"hands": [[1, 2, 3, 5, 8, 9, "boar", "farmer", "lucky", "dung"], [1, 9]], "top": 8}
GRUNT = {"hands": [[3, 5], [1, 9]], "top": 8, "grunt_due": True}


def observe(position, **options):
    env = zwijn_v0.raw_env(num_players=2, **options)
    env.reset(seed=0, options={"position": position})
    return env.last()[0]


def read(answer, observation, config=None):
    """The action, or None for a bad answer."""
    agent = TextAgent(lambda _: answer, retries=0, config=config)
    action = agent.act(observation)
    return None if agent.bad_answers else action


@pytest.mark.parametrize(
    "answer",
    [
        "3 under 5",
        "  3 under 5 (3 + 5 = 8)\n",
        "**3 under 5**",
        '"3 under 5".',
        "'3 under 5'!",
        "“3 under 5”",
        "(3 under 5)",
        "- 3 under 5",
        "```\n3 under 5\n```",
        "```text\n3 under 5\n```",
        "3 under 5 \N{PIG FACE}",
        "3 under 5<|im_end|>",
        "Move: 3 under 5",
        "Move: 3 under 5\nNext turn, my move: boar with 9",
        "Move: 3 under 5\nIf that is illegal, my move: draw",
        "Move: 3 under 5\nI will play the boar with 9 next turn.",
        "Move: 3 under 5\n\nI will draw if they answer.",
        "Move: 3 under 5, it is simplest",
        "MOVE: 3 UNDER 5.",
        "**Move:** `3 under 5`",
        "**Move**: _3 under 5_",
        "> Move: [3 under 5]",
        "Move: <3 under 5>",
        "Move:\r\n\r\n3 under 5",
        "## My move\n3 under 5",
        "Move: 3 under 5 - it sheds 8 points",
        "Move: 3 under 5\nOink oink!",
        "Move: 3 under 5\n\nHowever, the boar is worth keeping.",
        "Move: 3 under 5\n\nAlternatives:\n- draw\n- match 8",
        "Move: draw\nMove: 3 under 5",
        "Final answer: 3 under 5",
        "Answer: I will play 3 under 5.",
        "Sure! My move is: 3 under 5",
        "Sure, 3 under 5.",
        "Here is my move:\n\n3 under 5",
        "<answer>3 under 5</answer>",
        r"$\boxed{\text{3 under 5}}$",
        '{"move": "3 under 5", "reason": "better than match 8"}',
        '```json\n{\n  "reason": "I could draw.",\n  "move": "3 under 5"\n}\n```',
        "<think>Move: draw\nNo, match 8.</think>\n3 under 5",
        "I will draw, or not.</think>3 under 5",
        "I think I'll play **3 under 5**.",
        "I\N{RIGHT SINGLE QUOTATION MARK}ll go with 3 under 5, keeping my boar.",
        "Let's play 3 under 5!",
        "I'm going to lay my 3 under my 5 to get rid of two cards.",
        "I choose:\n3 under 5",
        "I choose 3 under 5 because a draw would cost points.",
        "I play 3 under 5 instead of match 8.",
        "I play the 5 on the 3.",
        "The best move is to play 3 under 5.",
        "3 under 5 is the best move here.",
        "I would recommend playing 3 under 5.",
        "Hmm, let me think. I think 3 under 5 is best.",
        "I'll go for the following move:\n\n**3 under 5**\n\nIt beats a draw.",
        "I could draw or match 8, but I will play 3 under 5.",
        "Should I draw? No. I play 3 under 5.",
        "The top is 8.\nI hold a 3, a 5, a boar.\n\n3 under 5",
        "Top: 8\nHand: 3 5\n3 under 5",
        "Let me think... the top is 8 and I hold a 3 and a 5, so: 3 under 5",
        "3 + 5 = 8. 3 under 5.",
        "3 under 5\n\nThis leaves my boar for later.",
        "1. draw\n2. match 8\n3. 3 under 5\nI pick 3 under 5.",
        "I'll draw. No wait, I'll play 3 under 5.",
        "~~draw~~ 3 under 5",
        "I play 3 under 5. If they draw, I will play boar 9.",
        "I play 3 under 5. Next turn, I'll play the farmer.",
        "I will play it safe. I play two cards. 3 under 5",
        "I could match 8.\nI could also draw.\nMove: 3 under 5\nGood luck!",
        pytest.param("Let me think about the 8. " * 2000 + "Move: 3 under 5", id="long"),
    ],
)
def test_the_move_is_found(answer):
    assert read(answer, observe(TABLE)) == 65


@pytest.mark.parametrize(
    ("answer", "move"),
    [
        ("8", "match 8"),
        ("8.", "match 8"),
        ("Move: 8. That sheds the most.", "match 8"),
        ("I match the 8.", "match 8"),
        ("Draw.", "draw"),
        ("I can't play the boar, so I'll draw a card.", "draw"),
        ("I'll play the boar with a 9, so that they draw 9.", "boar with 9"),
        ("I'm drawing a card.", "draw"),
        ("I play my farmer.", "farmer"),
        ("I play the lucky pig as 8, as it costs 10.", "match lucky as 8"),
        ("I will play dung with 2 to seat +1 to slow them.", "dung to seat +1"),
        ("Move: 9 - 1 = 8, 1 on top", "pair 9 under 1"),
    ],
)
def test_every_kind_of_move_is_found(answer, move):
    observation = observe(TABLE)
    assert read(answer, observation) == notation.parse(move, observation)


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "I don't know.",
        "65",
        "The top is 8.",
        "Top: 8",
        "The top:\n8",
        "Player 8",
        "I won't draw.",
        "Don't draw",
        "I choose not to draw.",
        "Should I draw?",
        "draw?",
        "The opponent has to draw.",
        "Drawing is better than 3 under 5.",
        "3 under 5 is a bad idea.",
        "I wouldn't recommend 3 under 5.",
        "My lucky pig can match 8.",
        "Avoid 3 under 5.",
        "Their latest turn: match 8",
        "One way is 3 under 5. Another is match 8.",
        "draw - bad idea",
        "Move: 8, using the lucky pig",
        "If they lay a boar, I draw.",
        "I would play 8, but I want to keep it.",
        "I play 8 or draw.",
        "Draw, match 8 or farmer.",
        "draw\nmatch 8",
        "Bad moves:\n- draw",
        "Your legal moves:\n  draw\n  match 8",
        "I'll play 8. I'll play the farmer.",
        "I'll draw. Actually, the 8 is better.",
        "I would draw. But the 8 is better.",
        "Move: draw\nWait, that is wrong.",
        "Move: draw\nI play 8.",
        "Move: 3 5",
        "Move: boar",
        "I'll play 8.\nMove: 7",
        "I'll play 8.\nMove: banana",
        "I'll play 8.\nMove:",
        "Worst move: draw",
        "Opponent's move: 8",
        "<think>I will draw.",
        "Move: 8 (or draw)",
        pytest.param("((8 " * 5000, id="long"),
    ],
)
def test_a_move_that_is_not_clearly_chosen_is_not_taken(answer):
    assert read(answer, observe(TABLE)) is None


def test_a_count_of_cards_is_no_pig():
    observation = observe(TABLE | {"top": 2})
    assert read("I play two.", observation) == 2
    assert read("I play two cards.", observation) is None
    assert read("Move: two cards", observation) is None


@pytest.mark.parametrize(
    ("answer", "action"),
    [
        ("I stay silent.", 273),
        ("Oink!", 274),
        ("Oink! Oink!", 275),
        ("I have two cards left, so I grunt twice.", 275),
        ("I won't grunt.", None),
    ],
)
def test_a_grunt_is_found(answer, action):
    assert read(answer, observe(GRUNT, grunt="manual")) == action


@pytest.mark.slow
@pytest.mark.parametrize(
    "config",
    [
        GameConfig(3, grunt="manual"),
        GameConfig(2, lucky_alone="any", farmer_passes=True, boar_pig="match"),
    ],
)
def test_every_listed_move_is_found_in_every_frame(config, positions):
    frames = ["{}", "Hm.\n\n**Move:** {}.", "I could draw, but I choose '{}' as it is best."]
    env, seen = zwijn_v0.raw_env(config=config), set()
    for position in positions(config)[::3]:
        env.reset(options={"position": position})
        observation = env.last()[0]
        for action in observation["action_mask"].nonzero()[0]:
            if (words := notation.name_move(action, observation)) not in seen:
                seen.add(words)
                assert {read(f.format(words), observation, config) for f in frames} == {action}
    assert len(seen) > 80
