kind: boosting
trees: 100
depth: 3
lr: 0.1
select: all
