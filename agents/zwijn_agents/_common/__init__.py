"""What all parts use: errors, progress, signals, seeds, numbers and text."""
