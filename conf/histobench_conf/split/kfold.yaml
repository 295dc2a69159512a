# Folds by patient. The test split is left out.
name: kfold
seed: 0
k: 5
