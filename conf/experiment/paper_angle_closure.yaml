# @package _global_
defaults:
  - override /model: pcr
  - _self_

model:
  components: 2
  screen: false
  cautious: false
