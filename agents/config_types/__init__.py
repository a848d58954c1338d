"""What every section of signoff.yaml is built from. It stands apart from `config` because the tools use it too."""
