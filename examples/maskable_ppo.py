"""Stock MaskablePPO learns against greedy, on the native vector environment."""

import argparse
import time
import zipfile
from pathlib import Path

import torch
from sb3_contrib import MaskablePPO

from zwijn_agents import evaluate
from zwijn_agents.sb3 import SliceExtractor, ZwijnVecEnv
from zwijn_env import GameConfig

MARK = b"Saved by maskable_ppo.py"  # as the archive's comment


def may_replace(path: Path) -> bool:
    """Whether nothing is there, or an earlier model of this example."""
    if not zipfile.is_zipfile(path):
        return not path.exists()
    with zipfile.ZipFile(path) as archive:
        return archive.comment == MARK


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--matches", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("model.zip"))
    parser.add_argument("--overwrite", action="store_true", help="replace any file at --out")
    arguments = parser.parse_args()
    out = arguments.out if arguments.out.suffix else arguments.out.with_suffix(".zip")
    if not (arguments.overwrite or may_replace(out)):
        parser.error(f"{out} exists, and is not this example's; choose --out, or give --overwrite")

    # torch's checks of its own distributions cost a good part of each step.
    torch.distributions.Distribution.set_default_validate_args(False)
    # Each round's points are a far denser signal than the win at the end.
    env = ZwijnVecEnv(256, opponent="greedy", num_players=2, reward="points")
    spent = 0.0  # the share of the time that has gone
    model = MaskablePPO(
        "MlpPolicy",
        env,
        n_steps=32,
        batch_size=1024,
        n_epochs=1,
        gamma=0.98,
        gae_lambda=0.7,
        learning_rate=lambda _: 6e-3 * (1 - spent),
        policy_kwargs={
            "net_arch": {"pi": [128, 128], "vf": [64, 64]},
            "activation_fn": torch.nn.ReLU,
            "features_extractor_class": SliceExtractor,
        },
        seed=arguments.seed,
    )
    started = time.monotonic()
    while spent < 1:
        model.ent_coef = 0.03 * (1 - spent)
        model.learn(model.n_steps * env.num_envs, reset_num_timesteps=False)
        spent = (time.monotonic() - started) / (60 * arguments.minutes)
    model.save(out)
    with zipfile.ZipFile(out, "a") as archive:
        archive.comment = MARK

    print(f"Trained on {model.num_timesteps:,} moves of its own.")
    print(evaluate([f"sb3:{out}", "greedy"], GameConfig(num_players=2), arguments.matches))


if __name__ == "__main__":
    main()
