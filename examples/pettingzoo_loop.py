"""One match through PettingZoo's turn-based interface: greedy against two random players."""

from zwijn_agents import load_agent
from zwijn_env import zwijn_v0


def main() -> None:
    env = zwijn_v0.env(num_players=3, reward="points")
    env.reset(seed=0)
    greedy = load_agent("greedy", seed=0)
    for seat, name in enumerate(env.agents):
        env.action_space(name).seed(seat)
    returns = dict.fromkeys(env.agents, 0.0)

    for name in env.agent_iter():
        # The reward is all that this seat has earned since its last move, off its turn too.
        observation, reward, terminated, truncated, info = env.last()
        assert observation is not None
        returns[name] += reward
        if terminated or truncated:
            # Every seat comes up once more after the match, to collect its last reward.
            print(f"{name}: {info['score']} penalty points, return {returns[name]:+.3f}")
            env.step(None)
        elif name == "player_0":
            env.step(greedy.act(observation))
        else:
            env.step(env.action_space(name).sample(observation["action_mask"]))
    env.close()


if __name__ == "__main__":
    main()
