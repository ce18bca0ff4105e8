"""From a job to its stored result."""
