"""A person's decisions about an audit: corrections, names, rulings, and cues taught by example."""
