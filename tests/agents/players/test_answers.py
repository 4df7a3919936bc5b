"""An answer's move follows its last "Move:", or is all that it says. Any other is asked again."""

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
        # Nothing but a move
        "3 under 5",
        "<final-answer>Move: 3 under 5</final-answer>",
        "[ANSWER]Move: 3 under 5[/ANSWER]",
        "[b]Move:[/b] 3 under 5",
        "  3 under 5 (3 + 5 = 8)\n",
        "**3 under 5**",
        '"3 under 5".',
        "'3 under 5'!",
        "“3 under 5”",
        "(3 under 5)",
        "- 3 under 5",
        "```\n3 under 5\n```",
        "```text\r\n3 under 5\r\n```",
        "3 under 5 \N{PIG FACE}",
        "3 under 5<|im_end|>",
        "<answer>3 under 5</answer>",
        r"$\boxed{\text{3 under 5}}$",
        "~~draw~~ 3 under 5",
        # Markup
        "Move: 3 under 5",
        "MOVE: 3 UNDER 5.",
        "move:3 under 5",
        "Move\N{FULLWIDTH COLON}3\N{NO-BREAK SPACE}under 5",
        "**Move:** `3 under 5`",
        "**Move**: _3 under 5_",
        "__Move:__ **3** under **5**",
        "> Move: [3 under 5]",
        "Move: <3 under 5>",
        "Move: (3 under 5)",
        "| Move: | 3 under 5 |",
        "1. Think.\n2. Move: 3 under 5",
        "<answer>Move: 3 under 5</answer>",
        "<p><b>Move</b>:&nbsp;<i>3</i> under <i>5</i></p><p>Good luck</p>",
        'Move: <font color="red">3 under 5</font><br>Good luck',
        "Move: 3 under 5<\N{FULLWIDTH VERTICAL LINE}end of sentence\N{FULLWIDTH VERTICAL LINE}>",
        r"\[ \boxed{\text{Move: } 3 \text{ under } 5} \]",
        r"\textbf{Move:}~$3\ \mathrm{under}\ 5$",
        '{"move": "3 under 5", "reason": "better than match 8"}',
        '```json\n{\n  "reason": "I could draw.",\n  "best_move": "3 under 5"\n}\n```',
        r'{"text": "I could draw.\nMove: 3 under 5\nGood luck"}',
        # On a later line
        "Move:\r\n\r\n3 under 5",
        "### Move:\n- 3 under 5",
        "Here is my move:\n\n```text\n3 under 5\n```\nIt beats a draw.",
        # What follows
        "Move: 3 under 5\nThe two add up to \\boxed{8}",
        "Move: 3 under 5\nI play 8 next.",
        "Move: 3 under 5\n\nAlternatives:\n- draw\n- match 8",
        "Move: 3 under 5\nCards to remove: 8",
        "Move: 3 under 5, keeping my boar",
        "Move: 3 under 5 - it sheds 8 points",
        "Move: 3 under 5\N{EM DASH}it sheds 8 points",
        "Move: 3 under 5 (3 + 5 = 8). Better than a draw, or the 8.",
        "Move: 3 under 5 (3 + 5",
        "Move: 3 under 5! Oink!",
        # What goes before
        "Move: draw\nMove: 3 under 5",
        "Move: draw. No, wait. Final move: 3 under 5",
        "I could match 8.\nI could also draw.\nMove: 3 under 5\nGood luck!",
        pytest.param("Let me think about the 8. " * 2000 + "Move: 3 under 5", id="long"),
        # Thoughts
        "<think>Move: draw\nNo, match 8.</think>\n3 under 5",
        "Move: draw, or not.</think>3 under 5",
        "[THINK]Move: draw[/THINK]Move: 3 under 5",
        "<|START_THINKING|>Move: draw<|END_THINKING|>3 under 5",
        "<|channel|>analysis<|message|>Move: draw<|end|><|channel|>final<|message|>3 under 5",
        "Move: 3 under 5\n<reasoning>The other move: draw</reasoning>",
        "Move: 3 under 5\n<think>Or else move: draw",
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
        ('{"move": 8, "reason": "it is high"}', "match 8"),
        ("Draw.", "draw"),
        ("Move: <draw>\nfarmer", "draw"),
        ("Move: draw one card", "draw"),
        ("Move: 8 (lucky pig)", None),
        ("Move: lucky as 8, as it costs 10.", "match lucky as 8"),
        ("Move: boar, with 9", "boar with 9"),
        ("Move: dung with 2 to seat +1", "dung to seat +1"),
        ("Move: 9 - 1 = 8, 1 on top", "pair 9 under 1"),
    ],
)
def test_every_kind_of_move_is_found(answer, move):
    observation = observe(TABLE)
    assert read(answer, observation) == (move and notation.parse(move, observation))


@pytest.mark.parametrize(
    "answer",
    [
        None,
        "",
        "I don't know.",
        "65",
        "The top is 8.",
        "Top: 8",
        "Player 8",
        "Don't draw",
        "draw?",
        "draw - bad idea",
        "draw\nmatch 8",
        "I will play 3 under 5.",
        "I could draw, but I choose 3 under 5.",
        "The top is 8.\n\n3 under 5",
        "The two add up to \\boxed{8}",
        "Your legal moves:\n  draw",
        "Move: 8, using the lucky pig",
        "Move: 8 (or draw)",
        "Move: 8 or draw",
        "Move: 3 under 5, match 8",
        "Move: 3 5",
        "Move: boar",
        "Move: 8\nMove: 7",
        "Move: 8\nMove: banana",
        "Move: 8\nMove:",
        "[THINK]I will play 3 under 5. Let me check what the",
        "[THINK]Move: 3 under 5\nLet me check what the",
        "<think>Move: 3 under 5",
        "<think><reason>It is high.</reason>Move: 3 under 5",
        "<Thinking>Move: 3 under 5</Thinking>",
        "Move: 3 under 5\nOr not.</think>I give up.",
        "<|begin_of_thought|>Move: 3 under 5",
        "<|channel|>analysis<|message|>Move: 3 under 5",
        pytest.param("((8 <| ~~ <b " * 5000, id="long"),
    ],
)
def test_anything_else_is_a_bad_answer(answer):
    assert read(answer, observe(TABLE)) is None


def test_a_count_of_cards_is_no_pig():
    observation = observe(TABLE | {"top": 2})
    assert read("Move: two", observation) == 2
    assert read("Move: two cards", observation) is None


@pytest.mark.parametrize(
    ("answer", "action"),
    [
        ("Move: stay silent.", 273),
        ("Oink!", 274),
        ("Move: Oink! Oink!", 275),
        ("I have two cards left.\nMove: grunt twice", 275),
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
    frames = ["{}", "Hm.\n\n**Move:** {}. Good luck!", '{{"move": "{}", "reason": "no draw"}}']
    env, seen = zwijn_v0.raw_env(config=config), set()
    for position in positions(config)[::3]:
        env.reset(options={"position": position})
        observation = env.last()[0]
        for action in observation["action_mask"].nonzero()[0]:
            if (words := notation.name_move(action, observation)) not in seen:
                seen.add(words)
                assert {read(f.format(words), observation, config) for f in frames} == {action}
    assert len(seen) > 80
