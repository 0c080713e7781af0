defaults:
  - _self_
  - data: default

out: null
power:
  alpha: 0.05
  target: 0.95
  effect: 0.5  # Cohen's d, for the t test
  auc: 0.8
  null_auc: 0.7
