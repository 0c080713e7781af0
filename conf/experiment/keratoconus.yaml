# @package _global_
defaults:
  - override /model: tsne_map
