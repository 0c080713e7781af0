"""The choice between two treatments, from a two-arm study."""
