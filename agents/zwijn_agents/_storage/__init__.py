"""What is kept on disk: checkpoints, runs, records, and the one way to read and write a file."""
