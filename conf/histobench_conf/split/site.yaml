# Whole sites are held out for test, whatever the manifest's own split says.
name: site
seed: 0
test: []  # empty: the smallest sites, until they hold a fifth of the patients
val: []  # empty: a fifth of the other patients
