kind: wandb
project: eyefold
entity: null
offline: false
