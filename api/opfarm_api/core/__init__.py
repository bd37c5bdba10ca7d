"""What every service needs: the farm, its settings, errors, tokens and files."""
