"""How to type at the table."""

from zwijn_env import GameConfig

HOW_TO_GRUNT = "Grunt with your move, as `7 grunt` or `3 5 grunt grunt`. Nobody reminds you."

_HELP = """\
Type a move as you would say it, in any letter case, with English or Dutch card names:
  7                        match
  3 5   3+5   8-5=3        pair; `3 under 5` also says which goes on top
  lucky   lucky 5          a lucky pig alone, or in a pair; `lucky as 3` gives its value
  farmer   boar 9   boar   the last answers a boar
  dung 4   dung to 2       by its pig, or by who gets it: a name, or seats further on
  draw
{special}\
Or type the letter of a move in the list. These take no turn:
  list    every legal move       table   the table again
  hint    ask the champion       rules   how the game goes
  help    this text              quit    leave the match"""

_FOR_HOUSE_RULES = {
    "lucky_alone": "Here `lucky as 7` lays a lucky pig alone, and makes the top 7.",
    "farmer_passes": "Here `farmer` also answers a farmer.",
    "boar_pig": "Here a boar's pig must match the top, so `boar` needs no number.",
}


def help_text(config: GameConfig) -> str:
    special = [line for name, line in _FOR_HOUSE_RULES.items() if name in config.house_rules]
    special += [HOW_TO_GRUNT] * (config.grunt == "manual")
    return _HELP.format(special="".join(f"{line}\n" for line in special))
