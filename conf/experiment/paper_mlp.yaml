# @package _global_
defaults:
  - override /model: mlp
  - _self_

calibrate: false
threshold: 0.5
model:
  select: paper
  patience: null
  weight_decay: 0
trainer:
  max_epochs: 1000
data:
  batch_size: 20
