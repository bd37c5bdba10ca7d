"""Records the op calls of a user's program, inside that program's own interpreter."""
