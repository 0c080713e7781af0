trials: 10
folds: 2
space:
  model.lr: {low: 1.0e-5, high: 1.0e-3, log: true}
  model.dropout: {low: 0.0, high: 0.5}
  augment.rotation_degrees: {low: 0.0, high: 20.0}
