defaults:
  - boosting
