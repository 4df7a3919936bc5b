"""OpenSpiel's information set Monte Carlo tree search plays one of our agents."""

import argparse

import numpy as np
import pyspiel
from open_spiel.python.algorithms import ismcts, mcts

import zwijn_env.openspiel  # noqa: F401 (registers the game)
from zwijn_agents import load_agent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opponent", default="random")
    parser.add_argument("--matches", type=int, default=10)
    parser.add_argument("--simulations", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    # ISMCTS resamples the hidden cards, which needs sampled chance.
    options = {"num_players": 2, "rounds": 1, "chance": "sampled", "seed": arguments.seed}
    game = pyspiel.load_game("zwijntjeskermis", options)
    opponent = load_agent(arguments.opponent, seed=arguments.seed, config=game.config)
    generator = np.random.RandomState(arguments.seed)
    rollouts = mcts.RandomRolloutEvaluator(random_state=generator)
    bot = ismcts.ISMCTSBot(game, rollouts, 1.0, arguments.simulations, random_state=generator)
    # Left to itself, the bot redeals the hidden cards with a generator that has no seed.
    bot.set_resampler(lambda state, seat: state.resample_from_infostate(seat, generator.uniform))

    wins = 0.0
    for match in range(arguments.matches):
        state = game.new_initial_state()
        state.apply_action(0)  # the only chance node: the deal
        while not state.is_terminal():
            searching = state.current_player() == 0
            state.apply_action(bot.step(state) if searching else opponent.act(state.observe(1)))
        wins += (state.returns()[0] + 1) / 2
        print(f"Match {match + 1}: penalty points {state.get_position()['scores']}")
    print(f"ISMCTS won {wins:g} of {arguments.matches} against {arguments.opponent}.")


if __name__ == "__main__":
    main()
