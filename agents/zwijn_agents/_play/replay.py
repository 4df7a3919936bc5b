"""A recorded match as text, or as a GIF."""

import io
from collections.abc import Iterator
from itertools import islice
from typing import Any

from zwijn_agents._common.text import seat_names
from zwijn_agents._play.match import ends_round, format_scores, format_turn
from zwijn_agents._storage.files import Output
from zwijn_agents._storage.records import Record, Replay
from zwijn_env import InputError, View, layout
from zwijn_env._internal import format_house_rules

MAX_FRAMES = 1000  # all of them are in memory at once

_PAUSE = 3  # how many times as long a round's first frame and the last frame stay
_PALETTE_FRAMES = 12


def replay_text(record: Record, seat: int | None, only_round: int | None) -> Iterator[str]:
    """The lines of a match or of one round, from 0, with every hand or with that of `seat`."""
    names = seat_names(record.players)
    if house_rules := format_house_rules(record.config):
        yield house_rules
    before, replay = None, Replay([record])
    for _ in replay:
        # Everything but the hands is public, so seat 0's view serves for every seat.
        view, hands = View.of(replay.batch.observe(0)[0]), replay.batch.get_position(0)["hands"]
        shown = {s: " ".join(map(str, hand)) for s, hand in enumerate(hands) if seat in (None, s)}
        if before and only_round in (None, before.round):
            if words := format_turn(before, view, names):
                is_dealt_anew = view.round != before.round
                left = None if is_dealt_anew else shown.get(before.to_move or 0)
                yield f"{words}  [{left}]" if left else words
            if ends_round(before, view):
                yield from ("", *format_scores(before, view, names))
        if (not before or view.round != before.round) and only_round in (None, view.round):
            yield f"\nRound {view.round + 1} of {view.rounds}, top {view.top}"
            yield from (f"  {names[s]} holds {cards}" for s, cards in shown.items())
        before = view
    if not record.over:
        yield "\nThe match was left before its end."


def rounds_of(record: Record) -> list[int]:
    """The round, from 0, at the start and after each move."""
    return [int(layout.read(step.observation[0], "round")[0]) for step, _ in Replay([record])]


def write_gif(
    record: Record, output: Output, seat: int | None, only_round: int | None, fps: float
) -> int:
    """Write a frame for each move, and return how many."""
    from PIL import Image

    rounds = rounds_of(record)
    # A round's last move is seen in the first frame of the next.
    wanted = [i for i, now in enumerate(rounds) if only_round in (None, now, rounds[max(i - 1, 0)])]
    if len(wanted) > MAX_FRAMES:
        raise InputError(
            f"that takes more than the {MAX_FRAMES:,} frames that a GIF may have; choose one "
            "--round, or read it as text"
        )

    def pictures(indices: list[int]) -> Iterator[Any]:
        names, chosen = seat_names(record.players), set(indices)
        states = record.replay(render_mode="rgb_array", render_seat=seat, render_names=names)
        begun = enumerate(islice(states, wanted[-1] + 1))
        return (Image.fromarray(env.render()) for i, env in begun if i in chosen)

    # With one palette, a frame need store only what has changed.
    palette = _shared_palette(list(pictures(wanted[:: -max(len(wanted) // _PALETTE_FRAMES, 1)])))
    first, *rest = (p.quantize(palette=palette, dither=Image.Dither.NONE) for p in pictures(wanted))
    pauses = [i in (0, wanted[-1]) or rounds[i] != rounds[i - 1] for i in wanted]
    durations = [round(1000 / fps) * (_PAUSE if pause else 1) for pause in pauses]
    data = io.BytesIO()
    first.save(data, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    output.write(data.getvalue())
    return len(wanted)


def _shared_palette(pictures: list[Any]) -> Any:
    from PIL import Image

    width, height = pictures[0].size
    sheet = Image.new("RGB", (width, height * len(pictures)))
    for index, picture in enumerate(pictures):
        sheet.paste(picture, (0, height * index))
    return sheet.quantize(255, Image.Quantize.MAXCOVERAGE)  # one entry stays free, for "unchanged"
