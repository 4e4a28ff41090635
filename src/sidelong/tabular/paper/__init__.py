"""The tables that a journal asks for."""
