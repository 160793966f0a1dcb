"""Running users' SQL, so that it can read the stable relations and do nothing else."""
