# @package _global_
study: clustering
model:
  kind: mixture
  components: 2  # or a list
  covariances: all  # or a list of mclust's names
  scale: false
