# @package _global_
defaults:
  - override /model: boosting
  - _self_

study: regression
cv:
  test: 0.2
