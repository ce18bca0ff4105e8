"""Learners: from a support set to a classifier."""
