# The cup paper names these augmentations but gives no ranges: the numbers are our assumption.
rotation_degrees: 10
translation_x: 0.05
translation_y: 0.05
shear_x_degrees: 5
reflect_x: true
scale_x: 0
scale_y: 0
