"""The types that every layer shares. No torch."""
