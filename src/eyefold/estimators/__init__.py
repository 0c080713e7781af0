"""Classical methods that need no torch."""
