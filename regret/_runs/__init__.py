"""Keys, the run folder and workers, for any kind of job."""
