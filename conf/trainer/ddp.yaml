# One fit shared by two processes or GPUs.
defaults:
  - default
  - _self_

devices: 2
