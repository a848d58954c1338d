"""Each command's arguments and help. A command imports its code when it runs, so that `--help` answers at once."""
