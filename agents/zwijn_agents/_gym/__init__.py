"""One seat among opponents, for libraries that know a single learner."""
