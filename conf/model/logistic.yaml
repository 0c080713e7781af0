# @package _global_
model:
  kind: logistic
  C: 1.0
  select: all
trainer:
  max_epochs: 100  # Newton steps at most
