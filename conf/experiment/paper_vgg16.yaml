# @package _global_
defaults:
  - override /model: vgg16
  - _self_

calibrate: false
threshold: 0.5
