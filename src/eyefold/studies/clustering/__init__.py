"""Glaucoma from OCT alone, by three ways of clustering."""
