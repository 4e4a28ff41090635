"""What a model could learn from a table, and should not."""
