"""Rim width, or any measurements, predicted from other ones."""
