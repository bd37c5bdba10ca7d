"""What an operator does: project settings, backups, retention and coverage."""
