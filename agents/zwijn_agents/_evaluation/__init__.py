"""Playing agents against each other, and saying who won."""
