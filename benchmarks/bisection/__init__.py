"""How many builds a bisection takes."""
