accelerator: auto
devices: 1
precision: float32
max_epochs: 20
