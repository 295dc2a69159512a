"""What a study runs its jobs through, and its report."""
