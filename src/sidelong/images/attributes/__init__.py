"""Finding the cues that carry the label: marks in one tile, and traces spread over the image."""
