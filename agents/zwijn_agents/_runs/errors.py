"""Importable without torch."""


class TrainingError(RuntimeError):
    """A run could not go on. Its last checkpoint is unspoilt."""
