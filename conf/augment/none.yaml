rotation_degrees: 0
translation_x: 0
translation_y: 0
shear_x_degrees: 0
reflect_x: false
scale_x: 0
scale_y: 0
