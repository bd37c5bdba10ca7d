"""Jobs that the farm starts by itself: for a push, a pull request, or the night."""
