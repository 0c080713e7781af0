data:
  path: null
  sheet: null
  filename: null
  image: null
  patient: null
  eye: null
  visit: null
  classes: []
  where: []
  missing: []
  decimal: null
out: null
corrections: null
run: null  # take this model's canvas and scale
workers: null
scan:
  um_across: null
  um_down: null
  um_between: null
  first_scan: null
  eye: null
  crop: null
radial:
  scans: null
  first_degrees: 90
  clockwise: true
tracing:
  ilm: null
  membrane: null
  cup: null
  labels: null
  bmo_columns: false
  vitreous_label: 0
  membrane_labels: []
mask:
  width: 383
  height: 197
  scale: null
