"""The leaderboard, worked out from records alone."""
