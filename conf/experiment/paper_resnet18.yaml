# @package _global_
defaults:
  - override /model: resnet18
  - _self_

calibrate: false
threshold: 0.5
