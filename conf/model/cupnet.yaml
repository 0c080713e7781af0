# @package _global_
# A small network on each mask's depth profile.
defaults:
  - cnn5@model
  - override /augment: profile
  - _self_

model:
  name: cupnet
  size: 64  # points in a profile
  dropout: 0.3
  optimizer: adamw
  lr: 3.0e-3
  weight_decay: 0.05
  schedule: one_cycle
trainer:
  max_epochs: 40
data:
  batch_size: 96
