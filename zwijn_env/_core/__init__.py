"""The compiled core: the one copy of the rules, over flat records."""
