trials: 15
folds: 3
space:
  model.C: {low: 1.0e-3, high: 100.0, log: true}
