"""What the commands that start from a saved audit share."""
