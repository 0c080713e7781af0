trials: 10
folds: 3
space:
  model.min_leaf: {low: 1, high: 30, log: true}
