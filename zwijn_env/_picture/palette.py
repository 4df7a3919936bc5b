"""The colours. They are few and flat, so that a GIF can hold them."""

from typing import TypeAlias

from zwijn_env._cards import Card

Colour: TypeAlias = tuple[int, int, int]

INK = (58, 38, 40)
WHITE = (255, 255, 255)
CREAM = (255, 248, 232)
GOLD = (255, 203, 71)
RED = (206, 62, 58)
BLUE = (62, 112, 178)

FELT = (52, 124, 88)
FELT_DARK = (38, 98, 70)
FELT_DARKEST = (27, 74, 54)
FELT_PALE = (178, 216, 190)
FELT_FADED = (128, 172, 146)
WOOD = (176, 122, 72)
WOOD_DARK = (120, 78, 46)
SLATE = (40, 52, 54)

PINK = (255, 190, 196)
PINK_DARK = (243, 140, 158)
SKIN = (250, 208, 168)
STRAW = (240, 196, 92)
BRISTLE = (128, 92, 70)
BRISTLE_DARK = (84, 58, 48)
MUZZLE = (204, 150, 130)
DUNG = (140, 92, 48)
CLOVER = (54, 160, 74)

CARD_FIELDS: dict[Card, Colour] = {
    1: (255, 240, 170),
    2: (255, 214, 160),
    3: (208, 236, 170),
    4: (170, 228, 214),
    5: (176, 218, 248),
    6: (214, 200, 246),
    7: (250, 226, 236),
    8: (232, 222, 190),
    9: (190, 202, 240),
    10: (222, 230, 232),
    "lucky": GOLD,
    "farmer": (104, 178, 232),
    "boar": (236, 116, 84),
    "dung": (178, 184, 104),
}
