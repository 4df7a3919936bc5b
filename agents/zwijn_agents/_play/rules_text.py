"""What `rules` and `help` print at the table."""

from zwijn_env import GameConfig

_RULES = """\
Be the first to get rid of your cards. What you still hold at the end of a round counts against
you, and the fewest points after {rounds} win.

On your turn, do one of these:
  match   lay a pig with the value of the top.
  pair    lay two pigs whose sum or difference is the top: 3 and 5 go on an 8, and on a 2.
          You choose which of them becomes the new top.
  farmer  play it alone. The next player must lay one pig that matches the top, or draw a card.
  boar    play it with any pig, which becomes the top. The next player draws that many cards,
          or passes them on with a boar of their own, played alone.
  dung    lay a pig whose value is the number of cards that an opponent holds. The pig becomes
          the top, and that opponent gets your dung heap.
  draw    take a card. This is always allowed, and ends your turn.
A lucky pig stands for any pig, wherever one is laid.

{grunting}
A round ends when a player has no cards left, or only dung heaps. A pig counts its value, a
dung heap 15, and any other card 10. All three dung heaps in one hand count -30 together."""

_AUTO_GRUNTS = "With one card left you grunt once, with two twice. Here that goes by itself."
MANUAL_GRUNTS = """\
If your turn leaves you one card, grunt once; if two, grunt twice. Say it with your move, as
`7 grunt` or `3 5 grunt grunt`. Nobody reminds you, and forgetting costs two cards."""

HELP = """\
Type a move as you would say it, in any letter case, with English or Dutch card names:
  7                        match
  3 5   3+5   8-5=3        pair; `3 under 5` also says which goes on top
  lucky   lucky 5          a lucky pig alone, or in a pair; `lucky as 3` gives its value
  farmer   boar 9   boar   the last answers a boar
  dung 4   dung to 2       by its pig, or by who gets it: a name, or seats further on
  draw
Or type the letter of a move in the list. These take no turn:
  list    every legal move       table   the table again
  hint    ask the champion       rules   how the game goes
  help    this text              quit    leave the match"""


def rules_text(config: GameConfig) -> str:
    rounds = f"{config.rounds} round{'s' * (config.rounds > 1)}"
    grunting = MANUAL_GRUNTS if config.grunt == "manual" else _AUTO_GRUNTS
    return _RULES.format(rounds=rounds, grunting=grunting)
