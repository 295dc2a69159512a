"""The RGB mean and standard deviation, from 0 to 1, of a network that states none."""

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
