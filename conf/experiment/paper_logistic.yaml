# @package _global_
defaults:
  - override /model: logistic
  - _self_

calibrate: false
threshold: 0.5
model:
  select: paper
