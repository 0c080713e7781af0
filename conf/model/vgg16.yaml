defaults:
  - resnet18
  - _self_

name: vgg16.tv_in1k
dropout: 0.5  # as in the original VGG
lr: 1.0e-5
