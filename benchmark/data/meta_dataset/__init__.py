"""What the sources of Meta-Dataset share."""
