import os

# Tests run side by side, and torch's threads crawl when they have to share a core.
os.environ["OMP_NUM_THREADS"] = "1"
