"""The manual's pictures of the table: two from real play, and the README's GIF."""

import tempfile
from itertools import islice
from pathlib import Path

from PIL import Image

from zwijn_agents import Record, evaluate, read_records
from zwijn_agents._cli.main import main
from zwijn_env import GameConfig

PICTURES = Path(__file__).parent.parent / "docs" / "pictures"


def first_match(agents: list[str], file: Path) -> Record:
    evaluate(agents, GameConfig(num_players=len(agents)), matches=1, record=file)
    return next(read_records(file))


def save_table(record: Record, moves: int, seat: int | None) -> None:
    players = len(record.players)
    envs = record.replay(render_mode="rgb_array", render_seat=seat, render_names=record.players)
    env = next(islice(envs, moves, None))
    Image.fromarray(env.render()).save(PICTURES / f"table-{players}.png", optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        two, four, six = (Path(name, f"{players}.jsonl") for players in (2, 4, 6))
        save_table(first_match(["champion", "expert"], two), moves=5, seat=None)
        save_table(first_match(["champion", "expert", "greedy"] * 2, six), moves=14, seat=0)
        first_match(["champion"] * 4, four)
        main(["replay", str(four), "--round=1", f"--gif={PICTURES}/champion.gif", "--overwrite"])
