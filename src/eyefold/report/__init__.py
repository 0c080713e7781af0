"""Findings to figures and the HTML page. Computes nothing."""
