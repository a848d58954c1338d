"""One folder for each kind of tool that signoff.yaml can describe."""
