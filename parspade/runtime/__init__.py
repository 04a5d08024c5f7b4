"""Where tasks run: this process, a local pool or a Dask cluster, within the job's resources."""
