# @package _global_
study: treatment
model:
  kind: pcr
  components: null  # by cross-validation in each arm
  screen: true
  cautious: true
