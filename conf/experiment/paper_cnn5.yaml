# @package _global_
defaults:
  - override /model: cnn5
  - _self_

calibrate: false
threshold: 0.5
