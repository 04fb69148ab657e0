"""Many series at once: frames in and out, on all cores or on a cluster."""
