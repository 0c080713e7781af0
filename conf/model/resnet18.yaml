defaults:
  - cnn5
  - _self_

name: resnet18.tv_in1k
pretrained: true
dropout: 0
optimizer: sgd
lr: 1.0e-4
