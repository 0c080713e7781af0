# @package _global_
study: staging
model:
  kind: tsne_map
  components: null  # those that beat the permuted copies
  permutations: 100
  perplexity: 34
  iterations: 1000
  radius: null  # chosen from the map
  smallest_cluster: 7
