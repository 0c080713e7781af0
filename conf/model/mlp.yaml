# @package _global_
model:
  kind: mlp
  layers: 3  # hidden; with the output they are the paper's four
  units: 64
  lr: 1.0e-3
  weight_decay: null  # 20 / rows, and 0.05 at most
  patience: 20
  select: all
trainer:
  max_epochs: 200
data:
  batch_size: 64
