"""Qualitative rules from tables: typing columns, testing rules, and the models they are read from."""
