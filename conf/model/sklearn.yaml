# Any scikit-learn classifier with predict_proba.
kind: sklearn
target: ???
options: {}
select: all
