"""Convolutions, and the ops that cut an image into patches and join them again."""
