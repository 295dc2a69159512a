name: smoke
steps: null  # null: as many as the method declares for this budget
