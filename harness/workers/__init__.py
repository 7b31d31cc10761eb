"""Running many tasks: on every core or on a cluster, with each result stored as it arrives."""
