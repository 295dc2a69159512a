# Each site is the test set in turn, whatever the manifest's own split says. evaluate=val leaves its test cases out.
name: site_folds
seed: 0
