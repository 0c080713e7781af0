"""Plain networks, their Lightning modules, preprocessing and Grad-CAM."""
