"""Fitting a method to a user's examples, and labelling new ones."""
