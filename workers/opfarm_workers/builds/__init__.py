"""Making the code under test runnable on this host, apart from everything else."""
