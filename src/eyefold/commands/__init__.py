"""One module per command: read, fit, assess, render. Only this layer knows Hydra."""
