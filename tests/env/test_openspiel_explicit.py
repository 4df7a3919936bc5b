"""OpenSpiel under explicit chance. The mini game's solved figures are in test_exact.py."""

import copy
import importlib
import pickle
import random
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest

import naive_rules
from zwijn_env import CARDS, MINI_GAME, BatchEnv, GameConfig, IllegalActionError

pyspiel = pytest.importorskip("pyspiel")
openspiel = importlib.import_module("zwijn_env.openspiel")
ZwijnGame, GameTree = openspiel.ZwijnGame, openspiel.GameTree

SMALL_DECK = dict.fromkeys(CARDS, 0) | {1: 3, 2: 3, 3: 3, 7: 2, "boar": 3, "lucky": 1, "dung": 2}
CONFIGS = [
    MINI_GAME,
    GameConfig(2, rounds=2, max_turns=16),
    GameConfig(6, rounds=2, max_turns=12, lucky_alone="any", farmer_passes=True),
    GameConfig(3, 3, "manual", "points", 14, SMALL_DECK, hand_size=3, boar_pig="match"),
]


def mini():
    return pyspiel.load_game("zwijntjeskermis_mini")


def advance(state, rng):
    if state.is_chance_node():
        state.apply_action(rng.choices(*zip(*state.chance_outcomes(), strict=True))[0])
    else:
        state.apply_action(rng.choice(state.legal_actions()))


def walk(game, seed):
    state, rng = game.new_initial_state(), random.Random(seed)
    while not state.is_terminal():
        yield state
        advance(state, rng)
    yield state


def after(game, *steps):
    state = game.new_initial_state()
    for words in steps:
        (action,) = [a for a in state.legal_actions() if state.action_to_string(a) == words]
        state.apply_action(action)
    return state


def cards(*names):
    return [f"card {name}" for name in names]


def outcomes(state):
    return {state.action_to_string(a): pytest.approx(p) for a, p in state.chance_outcomes()}


@pytest.mark.parametrize("config", CONFIGS)
def test_openspiel_s_own_check_passes_with_serializing(config):
    game = ZwijnGame.of(config, chance="explicit")
    pyspiel.random_sim_test(game, num_sims=2, serialize=True, verbose=False)


def test_the_mini_game_has_a_name_and_a_tensor():
    assert mini().config == pickle.loads(pickle.dumps(mini())).config == MINI_GAME
    assert mini().get_type().provides_information_state_tensor
    pyspiel.random_sim_test(mini(), num_sims=20, serialize=True, verbose=False)


def test_the_parameters_take_house_rules_and_players():
    given = {"players": 3, "hand_size": 5, "farmer_passes": True}
    game = pyspiel.load_game(str(pyspiel.load_game("zwijntjeskermis", given)))
    assert game.config == GameConfig(3, hand_size=5, farmer_passes=True)
    assert game.get_type().chance_mode == pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC
    assert not game.get_type().provides_information_state_tensor
    with pytest.raises(ValueError, match="give one of them"):
        pyspiel.load_game("zwijntjeskermis", {"players": 2, "num_players": 3})
    with pytest.raises(ValueError, match="'sampled' or 'explicit'"):
        pyspiel.load_game("zwijntjeskermis", {"chance": "exact"})
    with pytest.warns(UserWarning, match="seed does nothing"):
        pyspiel.load_game("zwijntjeskermis", {"chance": "explicit", "seed": 1})


def test_the_mini_game_takes_its_number_of_players():
    assert pyspiel.load_game("zwijntjeskermis_mini", {"players": 2}).config == MINI_GAME
    with pytest.raises(ValueError, match="the mini game takes"):
        pyspiel.load_game("zwijntjeskermis_mini", {"players": 3})


@pytest.mark.parametrize(
    ("parameters", "mode"),
    [({}, "EXPLICIT"), ({"seed": 0}, "SAMPLED"), ({"chance": "sampled"}, "SAMPLED")],
)
def test_chance_is_explicit_unless_a_seed_or_sampling_is_asked_for(parameters, mode):
    game = pyspiel.load_game("zwijntjeskermis", parameters)
    for each in game, pyspiel.load_game(str(game)), pickle.loads(pickle.dumps(game)):
        assert each.get_type().chance_mode.name == f"{mode}_STOCHASTIC"


def test_by_default_a_policy_s_value_is_that_of_all_deals():
    from open_spiel.python import policy
    from open_spiel.python.algorithms.expected_game_score import policy_value

    deck = ";".join(f"{card}:{2 * (card in (1, 2, 3))}" for card in CARDS)
    options = {"players": 2, "rounds": 1, "max_turns": 2, "hand_size": 2, "deck": deck}
    game = pyspiel.load_game("zwijntjeskermis", options)
    uniform = policy.UniformRandomPolicy(game)
    assert policy_value(game.new_initial_state(), [uniform] * 2) == pytest.approx([0, 0])


def test_by_default_an_observer_with_perfect_recall_forgets_nothing():
    from open_spiel.python.observation import make_observation

    game = pyspiel.load_game("zwijntjeskermis", {"players": 2, "rounds": 2, "max_turns": 5})
    observer = make_observation(game, pyspiel.IIGObservationType(perfect_recall=True))
    told = [observer.string_from(state, 0) for state in walk(game, 0)]
    assert all(later.startswith(earlier) for earlier, later in pairwise(told))


def test_resampling_says_how_to_ask_for_sampled_chance():
    state = ZwijnGame.of(MINI_GAME).new_initial_state()
    with pytest.raises(ValueError, match='"chance": "sampled"'):
        state.resample_from_infostate(0, random.random)


@pytest.mark.slow
def test_a_pickled_tree_and_its_solvers_go_on_in_another_process():
    from open_spiel.python.algorithms import cfr

    tree = GameTree(replace(MINI_GAME, max_turns=1, boar_pig="match"))
    solvers = pyspiel.CFRSolver(tree.game), cfr.CFRSolver(tree.game)
    for solver in solvers:
        solver.evaluate_and_update_policy()
    going_on = """
for solver in solvers:
    solver.evaluate_and_update_policy()
table = solvers[1].average_policy().action_probability_array
found = [tree.exploitability(tree.masks), float(table.std())]
found.append(pyspiel.exploitability(tree.game, solvers[0].average_policy()))
"""
    loading = (
        "import pickle, sys, pyspiel, zwijn_env.openspiel\n"
        "solvers, tree = pickle.load(sys.stdin.buffer)"
    )
    command = [sys.executable, "-c", f"{loading}{going_on}print(*found)"]
    printed = subprocess.check_output(command, input=pickle.dumps((solvers, tree)))
    exec(going_on, here := {"tree": tree, "solvers": solvers, "pyspiel": pyspiel})
    assert list(map(float, printed.split())) == pytest.approx(here["found"])


def test_each_hand_is_dealt_as_often_as_a_shuffle_gives_it():
    def hands(state, left):
        if not left:
            return {(): 1}
        return {
            (card, *rest): p * q
            for card, p in state.chance_outcomes()
            for rest, q in hands(state.child(card), left - 1).items()
        }

    deck = [0, 0, 0, 1, 1, 1, 2, 2, 11, 13]
    expected = {hand: count / 120 for hand, count in Counter(combinations(deck, 3)).items()}
    assert hands(after(mini(), "player_0 starts"), 3) == pytest.approx(expected)


def test_a_draw_empties_the_pile_before_it_takes_a_reshuffled_card():
    deal = ["player_0 starts", *cards(1, 3, "boar", 1, 2, "dung")]
    assert outcomes(after(mini(), *deal)) == {"card 1": 1 / 4, "card 2": 2 / 4, "card 3": 1 / 4}
    moves = [*deal, "card 1", "draw", "card 2", "match 1", "boar with 3", "draw"]
    assert outcomes(after(mini(), *moves)) == {"card 2": 1 / 2, "card 3": 1 / 2}
    assert outcomes(after(mini(), *moves, "card 3")) == {"card 2": 1}
    state = after(mini(), *moves, *cards(3, 2))
    assert outcomes(state) == {"card 1": 2 / 3, "card boar": 1 / 3}
    state.apply_action(CARDS.index("boar"))
    assert state.returns() == [1, -1]
    assert state.information_state_string(0).splitlines() == [
        "player_0",
        "player_0 starts",
        "player_0 is dealt 1 3 boar",
        "player_1 is dealt ? ? ?",
        "top 1",
        "player_0: draw, and gets 2",
        "player_1: match 1",
        "player_0: boar with 3",
        "player_1: draw, and gets ? ? ?",
        "scores 3 32",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("config", CONFIGS)
def test_the_naive_rules_agree_with_every_move_and_with_the_cards_that_can_be_drawn(config):
    options = config.to_dict() | {"deck": dict(config.deck)}
    rules, game = naive_rules.Rules(**options), ZwijnGame.of(config, "explicit")

    def position(state):
        found = state.get_position() | {"draw": []}
        return found | {"draw": list((rules.deck - naive_rules.all_cards(found)).elements())}

    events = set()
    for seed in range(12):
        state, rng, returns = game.new_initial_state(), random.Random(seed), 0
        while state.is_chance_node():
            advance(state, rng)
        while not state.is_terminal():
            before, start = position(state), len(state.history())
            assert state.legal_actions() == rules.legal_actions(before)
            advance(state, rng)
            while state.is_chance_node():
                advance(state, rng)
            action, *named = state.history()[start:]
            engine = position(state)
            if engine["round"] != before["round"]:
                named = named[: -config.num_players * config.hand_size - 1]
            first = [CARDS[card] for card in named[: len(before["draw"])]]
            assert not Counter(first) - Counter(before["draw"])
            before["draw"] = first + list((Counter(before["draw"]) - Counter(first)).elements())
            outcome = rules.apply(before, action, engine)
            for found in (engine, outcome.position):
                found["draw"] = naive_rules.in_order(found["draw"])
            keys = ("hands", "scores") if outcome.over else naive_rules.POSITION_KEYS
            assert all(naive_rules.plain(engine)[key] == outcome.position[key] for key in keys)
            assert state.rewards() == pytest.approx(outcome.rewards)
            assert state.is_terminal() == outcome.over
            returns, events = returns + np.array(outcome.rewards), events | outcome.events
        assert state.returns() == pytest.approx(returns)
    assert "reshuffle" in events or sum(config.card_counts) > 20


@pytest.mark.parametrize("config", CONFIGS)
def test_a_seat_observes_what_it_would_in_the_environment(config):
    batch = BatchEnv(1, seed=0, config=config)
    for state in walk(ZwijnGame.of(config, "explicit"), 0):
        if state.current_player() >= 0:
            assert state.get_position()["game_options"] == config.to_dict()
            batch.reset(positions=[state.get_position()])
            for seat in range(config.num_players):
                assert state.observation_tensor(seat) == batch.observe(seat)[0].tolist()


@pytest.mark.parametrize("config", CONFIGS)
def test_a_seat_is_told_the_same_whichever_hidden_card_chance_names(config):
    game, compared = ZwijnGame.of(config, "explicit"), 0

    def told(state, seat):
        tensor = game.get_type().provides_information_state_tensor
        return (
            state.information_state_string(seat),
            tuple(state.information_state_tensor(seat)) if tensor else (),
            tuple(state.observation_tensor(seat)),
        )

    for state in walk(game, 1):
        children = [state.child(card) for card, _ in state.chance_outcomes()]
        # The starter, the top and the scores are public.
        lines = [str(child).splitlines()[-1] for child in children]
        if len(children) > 1 and all("is dealt" in line or "gets" in line for line in lines):
            differs = [
                len({told(c, seat) for c in children}) > 1 for seat in range(game.num_players())
            ]
            assert differs == [f"player_{seat}" in lines[0] for seat in range(len(differs))]
            compared += 1
    assert compared >= 4


def test_the_tensor_tells_apart_just_what_the_string_does_and_nothing_is_forgotten():
    tensors, strings, game = defaultdict(set), defaultdict(set), mini()
    for seed in range(300):
        earlier = ""
        for state in walk(game, seed):
            text, tensor = state.information_state_string(0), state.information_state_tensor(0)
            assert text.startswith(earlier)
            earlier = text
            if state.current_player() == 0:
                tensors[text].add(tuple(tensor))
                strings[tuple(tensor)].add(text)
    assert len(tensors) > 300
    assert {len(found) for found in (*tensors.values(), *strings.values())} == {1}


def replayed(state):
    twin = state.get_game().new_initial_state()
    for action in state.history():
        twin.apply_action(action)
    return twin


def serialized(state):
    text = pyspiel.serialize_game_and_state(state.get_game(), state)
    return pyspiel.deserialize_game_and_state(text)[1]


@pytest.mark.parametrize(
    "duplicate", [replayed, serialized, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
def test_a_state_can_be_made_again(duplicate):
    for state in walk(ZwijnGame.of(CONFIGS[3], "explicit"), 2):
        if len(state.history()) % 7 == 0 or state.is_terminal():
            twin = duplicate(state)
            for asked in ("__str__", "history", "chance_outcomes", "legal_actions", "returns"):
                assert getattr(twin, asked)() == getattr(state, asked)()


def test_an_impossible_outcome_or_move_raises_and_changes_nothing():
    state = after(mini(), "player_0 starts", *cards(1, 3, "boar", 1, 2, "dung"))
    with pytest.raises(IllegalActionError, match=r"outcomes here are \[0, 1, 2\], not 9"):
        state.apply_action(9)
    state.apply_action(1)
    with pytest.raises(IllegalActionError, match="1 does not match the top, which is 2"):
        state.apply_action(1)
    assert len(state.history()) == 8


def test_rl_environment_s_seed_fixes_the_deals():
    from open_spiel.python import rl_environment

    def deal(seed):
        env = rl_environment.Environment("zwijntjeskermis", players=2)
        env.seed(seed)
        env.reset()
        return str(env.get_state)

    assert deal(0) == deal(0) != deal(1)


def test_a_playthrough_of_the_full_game_replays():
    from open_spiel.python.algorithms import generate_playthrough

    name = "zwijntjeskermis(players=2,rounds=2,max_turns=6)"
    text = generate_playthrough.playthrough(name, None, seed=0)
    actions = [int(line.split()[1]) for line in text.splitlines() if line.startswith("action: ")]
    assert "IsTerminal() = True" in text
    assert generate_playthrough.playthrough(name, actions, seed=1) == text


def test_mccfr_runs_on_a_round_of_the_full_game():
    from open_spiel.python.algorithms.outcome_sampling_mccfr import OutcomeSamplingSolver

    game = pyspiel.load_game("zwijntjeskermis", {"players": 2, "rounds": 1})
    np.random.seed(0)  # noqa: NPY002
    solver = OutcomeSamplingSolver(game)
    solver.iteration()
    assert np.isfinite(np.concatenate([np.ravel(t) for t in solver._infostates.values()])).all()
    assert any(regrets.any() for regrets, _ in solver._infostates.values())


@pytest.mark.slow
def test_nfsp_and_deep_cfr_learn_on_the_mini_game():
    pytest.importorskip("tree")
    from open_spiel.python import rl_environment
    from open_spiel.python.pytorch import deep_cfr, nfsp

    game = pyspiel.load_game("zwijntjeskermis_mini")
    sizes = {"policy_network_layers": (8,), "advantage_network_layers": (8,), "memory_capacity": 99}
    batches = {"batch_size_advantage": 2, "batch_size_strategy": 2}
    solver = deep_cfr.DeepCFRSolver(game, num_iterations=2, num_traversals=3, **sizes, **batches)
    assert np.isfinite(solver.solve()[2])

    env, size = rl_environment.Environment(game), game.information_state_tensor_size()
    soon = {"min_buffer_size_to_learn": 4, "learn_every": 2, "batch_size": 2}
    soon["replay_buffer_capacity"] = 99
    actions = game.num_distinct_actions()
    agents = [nfsp.NFSP(seat, size, actions, [8], 99, 0.5, **soon) for seat in range(2)]
    for _ in range(30):
        step = env.reset()
        while not step.last():
            step = env.step([agents[step.observations["current_player"]].step(step).action])
        for agent in agents:
            agent.step(step)
    assert np.isfinite([float(loss) for agent in agents for loss in agent.loss]).all()
