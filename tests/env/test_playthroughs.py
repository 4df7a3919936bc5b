"""Recorded matches, which show any change to a seed's game, an observation or the rendering.

After a change that is meant, rewrite them with `python tests/env/test_playthroughs.py` and read the
diff. If more than the rendering differs, the environment needs a new version.
"""

import hashlib
from pathlib import Path

import numpy as np
import pytest

from zwijn_env import zwijn_v0

FOLDER = Path(__file__).resolve().parents[1] / "data" / "playthroughs"
RENDER_EVERY = 8
# Three cards are left to draw after the deal, so that the recording covers reshuffles.
SMALL_DECK = {1: 3, 2: 3, 3: 3, 4: 3, 5: 2, 6: 2, 7: 2, 8: 2, 9: 1, 10: 1}
SMALL_DECK |= {"farmer": 1, "boar": 2, "lucky": 0, "dung": 0}
HOUSE_RULES = {"hand_size": 5, "lucky_alone": "any", "farmer_passes": True, "boar_pig": "match"}
HOUSE_RULES |= {"three_dung_score": 0, "deck": {"farmer": 12, "boar": 10, "lucky": 10}}
CASES = {
    "two_players": (0, {"num_players": 2, "rounds": 2}),
    "three_players_small_deck": (
        1,
        {"num_players": 3, "rounds": 2, "max_turns": 30, "deck": SMALL_DECK},
    ),
    "four_players_manual_grunt": (
        2,
        {"num_players": 4, "rounds": 1, "grunt": "manual", "reward": "points"},
    ),
    "six_players_short_rounds": (3, {"num_players": 6, "rounds": 2, "max_turns": 16}),
    "three_players_house_rules": (4, {"num_players": 3, "rounds": 2, **HOUSE_RULES}),
}


def choose(legal, step):
    """A fixed rule, so that no library's generator has a say. It draws only when it must."""
    actions = [action for action in legal if action != 0] or legal
    return actions[(7 * step + 3) % len(actions)]


def digest(observation):
    data = observation["observation"].astype("<f4").tobytes() + observation["action_mask"].tobytes()
    return hashlib.sha256(data).hexdigest()[:8]


def record(seed, options):
    env = zwijn_v0.raw_env(render_mode="ansi", **options)
    env.reset(seed=seed)
    agents = env.possible_agents
    lines = [f"seed: {seed}", f"options: {options}"]
    step = 0
    while True:
        over = all(env.terminations.values())
        if over or step % RENDER_EVERY == 0:
            lines += ["", *(f"| {line}".rstrip() for line in env.render().splitlines()), ""]
        lines.append("observations: " + " ".join(digest(env.observe(agent)) for agent in agents))
        if over:
            lines.append(f"scores: {env.get_position()['scores']}")
            return "\n".join(lines) + "\n"
        mover = env.agent_selection
        legal = np.flatnonzero(env.observe(mover)["action_mask"]).tolist()
        action = choose(legal, step)
        env.step(action)
        lines.append(f"step {step}: {mover} plays {action} of {legal}")
        if any(env.rewards.values()):
            lines.append("rewards: " + " ".join(f"{env.rewards[agent]:+.4f}" for agent in agents))
        step += 1


@pytest.mark.parametrize("name", CASES)
def test_the_match_goes_as_recorded(name):
    recorded = (FOLDER / f"{name}.txt").read_text(encoding="utf-8")
    assert record(*CASES[name]).splitlines() == recorded.splitlines()


def test_every_recording_has_a_case():
    assert {path.stem for path in FOLDER.glob("*.txt")} == set(CASES)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, case in CASES.items():
        path = FOLDER / f"{name}.txt"
        path.write_text(record(*case), encoding="utf-8", newline="\n")
        print(f"wrote {path}")
