# The cup paper's network.
kind: network
name: cnn5
pretrained: null  # yes for any timm network
size: 224
dropout: 0.25
optimizer: rmsprop
lr: 1.0e-4
momentum: 0.9  # for RMSProp, the decay of the squared gradient
weight_decay: 0
schedule: constant
fast_path: true
target: null
options: {}
module: null
