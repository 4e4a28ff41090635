"""The blind search: a frozen network's features, a permutation test, and directions that hold a cue."""
