name: paper
steps: null  # null: as many as the method declares for this budget
