"""The figures as files, for a page."""

import io
import os


def figure_as_png(name: str, side: int) -> bytes:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame  # only a picture needs it

    from zwijn_env._picture.figures import figure

    data = io.BytesIO()
    pygame.image.save(figure(name, side), data, "png")
    return data.getvalue()
