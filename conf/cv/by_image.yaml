# Leaks, as the cup paper seems to. The model is also cross-validated by patient, and both scores are shown.
defaults:
  - by_patient
  - _self_

by: image
