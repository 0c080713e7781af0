"""Stages of keratoconus from corneal parameters, by PCA, t-SNE and DBSCAN."""
