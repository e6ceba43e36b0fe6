"""Whether evidence has nonzero probability, and which observations and zeros conflict."""
