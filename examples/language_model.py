"""A language model from Hugging Face plays against random. This needs `pip install transformers`.

From the project's folder, the default model also plays in any command:

zwijn evaluate examples.language_model:agent random --mini --matches 2
"""

import argparse
from collections import Counter
from collections.abc import Callable

from zwijn_agents import TextAgent, evaluate
from zwijn_env import GameConfig

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def load_reply(name: str, tokens: int = 32) -> Callable[[str], str]:
    """A chat model as a function from a prompt to its likeliest answer."""
    from transformers import pipeline  # type: ignore[import-not-found, unused-ignore]

    generate = pipeline("text-generation", model=name)

    def reply(prompt: str) -> str:
        chat = [{"role": "user", "content": prompt}]
        (result,) = generate(chat, max_new_tokens=tokens, do_sample=False)
        return str(result["generated_text"][-1]["content"])

    return reply


def agent(config: GameConfig, seed: int | None) -> TextAgent:
    return TextAgent(load_reply(MODEL), config=config)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="a chat model's name, or its folder")
    parser.add_argument("--tokens", type=int, default=32, help="the most in one answer")
    parser.add_argument("--matches", type=int, default=4)
    parser.add_argument("--max-turns", type=int, default=10, help="a bad player draws for long")
    arguments = parser.parse_args()

    model = load_reply(arguments.model, arguments.tokens)
    answers: Counter[str] = Counter()

    def reply(prompt: str) -> str:
        answer = model(prompt)
        answers[answer] += 1
        return answer

    config = GameConfig(num_players=2, rounds=1, max_turns=arguments.max_turns)
    print(evaluate([TextAgent(reply), "random"], config, arguments.matches, progress=True))
    print(f"\nThe commonest of its {answers.total()} answers:")
    for answer, count in answers.most_common(5):
        print(f"{count:4} x {answer!r}")


if __name__ == "__main__":
    main()
