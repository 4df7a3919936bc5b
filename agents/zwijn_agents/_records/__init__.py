"""Matches that were played, kept so that they replay exactly."""
