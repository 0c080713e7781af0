"""Tables, masks and scans to a Cohort."""
