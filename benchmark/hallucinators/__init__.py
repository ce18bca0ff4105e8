"""Hallucinators: extra support examples for small classes."""
