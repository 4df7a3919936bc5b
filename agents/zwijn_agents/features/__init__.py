"""Compiled helpers. They stay in one folder, whose sources key the cache of their kernels."""
