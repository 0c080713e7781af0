"""Diagnosis from cup masks, scans, clinic tables, or images and a table together."""
