"""The game for people: playing, asking for a move, and watching a match again."""
