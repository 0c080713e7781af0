# `eyefold train` and `eyefold tune`. docs/configuration.md explains every key.
defaults:
  - _self_
  - data: default
  - trainer: default
  - augment: paper
  - cv: by_patient
  - logger: csv
  - model: cnn5
  - search: null
  - experiment: null

study: diagnosis
seed: 0
out: null
calibrate: true
threshold: youden
comparators: []
table_model: logistic
init: null
overlap: refuse
trust: false
report:
  by: []
  prevalence: null
