"""The cache and what its keys are made of."""
