# @package _global_
defaults:
  - override /model: ridge_boosting
  - _self_

study: regression
