"""A tool that runs nothing. Its caller waits for the approval, and then acts."""
