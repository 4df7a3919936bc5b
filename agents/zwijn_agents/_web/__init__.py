"""The browser: a page for playing, watching and reviewing, and the local server behind it."""
