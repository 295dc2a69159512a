"""The hardware that a job runs on: what it is, who shares it, and its clock."""
