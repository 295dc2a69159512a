# The manifest's own split. Where it has none, patients are split by this seed.
name: manifest
seed: 0
