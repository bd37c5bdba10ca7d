"""One module for each framework. Each imports its framework, so load them by `load_runtime`."""
