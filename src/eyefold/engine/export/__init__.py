"""Bundles that run without eyefold."""
