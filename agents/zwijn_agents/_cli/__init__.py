"""The `zwijn` command. It parses and prints, and holds no logic."""
