"""`sidelong.augment`: an audit's cues, added and removed at random during training."""
