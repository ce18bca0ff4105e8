"""Protocols draw tasks and score them."""
