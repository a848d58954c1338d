"""What could be seen of a run, how it is judged, and its report."""
