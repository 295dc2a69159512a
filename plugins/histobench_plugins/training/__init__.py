"""What the trainings of several methods share."""
