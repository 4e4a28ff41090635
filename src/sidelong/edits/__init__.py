"""Taking a cue out of an image, or putting it in. No edit ever sees a label or is steered by a mask."""
