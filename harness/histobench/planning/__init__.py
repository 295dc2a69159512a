"""From a job to its plan: the checked cases, and the identities of its model and evaluations."""
