"""The action ids.

A face is the card that ends up on top: 0 to 9 is a pig of value face + 1, and 10 to 19 a lucky
pig standing for face - 9.
"""

NUM_FACES = 20
LUCKY_FACES = 10  # the first face that is a lucky pig
LUCKY_UNDER = 10  # underneath a pair lies a pig, 0 to 9, or this
MAX_TARGET = 5

DRAW = 0
MATCH = 1  # + face
PAIR = 21  # + NUM_FACES * under + face
PLAY_FARMER = 241
ANSWER_BOAR = 242
PLAY_BOAR = 243  # + face
DUNG_WITH_PIG = 263  # + seats further on - 1
DUNG_WITH_LUCKY = 268  # + seats further on - 1
GRUNT = 273  # + times
NUM_ACTIONS = 276

NO_ACTION = -1
