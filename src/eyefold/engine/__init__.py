"""From splits to fitted models: resuming, calibration and storage of models."""
