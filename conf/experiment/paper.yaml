# @package _global_
# The three networks of the cup paper, on the same folds.
defaults:
  - override /model: cnn5
  - _self_

calibrate: false
threshold: 0.5
comparators: [vgg16, resnet18]
