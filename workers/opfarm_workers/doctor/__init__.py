"""`opfarm doctor`: what this host can run and, for what it can't, the cause and the fix."""
