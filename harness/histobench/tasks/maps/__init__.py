"""What regions and nuclei share: their labels and their predictions are maps of pixels."""
