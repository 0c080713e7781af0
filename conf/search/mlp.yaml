trials: 20
folds: 3
space:
  model.lr: {low: 1.0e-4, high: 1.0e-2, log: true}
  model.weight_decay: {low: 1.0e-6, high: 1.0e-1, log: true}
  model.layers: {low: 1, high: 4}
  model.units: {choices: [16, 32, 64, 128]}
