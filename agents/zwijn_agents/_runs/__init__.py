"""A run's life: its folder, lock, signals, metrics, checks and processes."""
