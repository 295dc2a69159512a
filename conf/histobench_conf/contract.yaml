# What the contract suite tries a method with.
dataset: {name: phantom, patients: 6, size_px: 320}
augmentation: {name: flips}
