"""A job that brings ops of its own. A worker lists them before its cells are planned."""
