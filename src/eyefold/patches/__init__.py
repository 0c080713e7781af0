"""Exact convolutional networks on the distinct patches of binary masks (see docs/speed.md)."""
