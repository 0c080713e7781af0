# One fold, as a job for a Hydra launcher. Not for users.
job: null
hydra:
  output_subdir: null
  job:
    name: eyefold
    chdir: false
  sweep:
    dir: ${oc.env:EYEFOLD_JOBS}
