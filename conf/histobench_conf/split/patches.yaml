# Folds of shuffled, overlapping patches. A patient is on both sides, so this leaks, and is never ranked.
name: patches
seed: 0
k: 5
patch_um: 200
