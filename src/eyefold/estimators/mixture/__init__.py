"""Gaussian mixtures with the 14 covariance models of mclust, written from the papers."""
