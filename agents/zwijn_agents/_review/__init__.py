"""What each move of a match cost, and what was luck."""
