trials: 10
folds: 3
space:
  model.lr: {low: 1.0e-3, high: 1.0e-2, log: true}
  model.dropout: {low: 0.0, high: 0.5}
  augment.scale_y: {low: 0.0, high: 0.5}
