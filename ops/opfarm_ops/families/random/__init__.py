"""Random ops: generators, sampling from given probabilities, and dropout."""
