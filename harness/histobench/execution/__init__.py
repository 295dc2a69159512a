"""Plans carried out: processes, locks, launchers and progress."""
