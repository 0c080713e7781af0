# Nothing is known of a third party's settings: give search.space.
trials: 20
folds: 3
space: {}
