"""What each forge answers, by its published description or source and not by our client."""
