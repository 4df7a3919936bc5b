"""A match on a page: the table, the moves to step through, and their review."""
