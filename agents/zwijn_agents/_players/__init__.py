"""The agents, and the one way to load and to run any of them."""
