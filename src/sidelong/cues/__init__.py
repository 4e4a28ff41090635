"""Cues: what they are, the finders that propose them, and the one rule that accepts them."""
