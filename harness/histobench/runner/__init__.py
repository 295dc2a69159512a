"""One job: plan it, isolate it, fit, stream, time and score."""
