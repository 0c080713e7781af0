# @package _global_
defaults:
  - override /model: tsne_map
  - _self_

model:
  components: 8
