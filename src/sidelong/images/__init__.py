"""The image audit: tiles, features, statistics and results."""
