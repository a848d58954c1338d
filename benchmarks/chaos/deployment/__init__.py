"""What is under test: the replicas, their file and their database."""
