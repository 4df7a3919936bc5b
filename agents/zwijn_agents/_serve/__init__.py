"""The browser: a local server for playing, watching and reviewing."""
