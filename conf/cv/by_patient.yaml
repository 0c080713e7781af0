by: patient
folds: 5
repeats: 1
test: 0
