"""Group-Level Undersampling, as passes over rows that may be in memory, on disk or on a cluster."""
