trials: 20
folds: 3
space:
  model.trees: {low: 30, high: 400, log: true}
  model.depth: {low: 1, high: 6}
  model.lr: {low: 0.01, high: 0.3, log: true}
