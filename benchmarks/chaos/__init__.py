"""Breaking a farm in the middle of a job, to see that its results stay the same."""
