"""What a tracker is given of the records. Only what these modules name is sent."""
