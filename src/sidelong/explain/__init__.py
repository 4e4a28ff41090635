"""From the cues to the verdict, the causes and the decision; and what goes with them in the metadata."""
