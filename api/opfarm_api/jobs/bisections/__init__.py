"""Finding the first commit at which a case fails. A bisection is a job that records no result."""
