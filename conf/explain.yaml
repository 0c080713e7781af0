defaults:
  - _self_
  - data: default

run: null
out: null
trust: false
trainer:
  accelerator: auto
layer: null
target: null
