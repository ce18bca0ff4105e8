"""Leaderboards, comparisons and figures. Reads result files only, and never imports torch."""
