# @package _global_
study: regression
model:
  kind: ridge_boosting
  trees: 100  # at most
  depth: 3
  lr: 0.1
