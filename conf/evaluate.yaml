defaults:
  - _self_
  - data: default

run: null
out: null
trust: false
trainer:
  accelerator: auto
overlap: refuse
report:
  by: []
  prevalence: null
