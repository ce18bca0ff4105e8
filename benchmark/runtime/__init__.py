"""The device, seeds, digests, progress and the clock."""
