kind: random_forest
trees: 200
min_leaf: 1
select: all
