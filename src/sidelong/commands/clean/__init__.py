"""`sidelong clean`: a copy of a dataset without an audit's cues."""
