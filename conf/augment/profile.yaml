# For cupnet. Rotation, shear and moving up or down would hardly change a depth profile.
defaults:
  - none
  - _self_

translation_x: 0.08
scale_x: 0.15
scale_y: 0.3
reflect_x: true
