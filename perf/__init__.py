"""Times clmath's backends and the installed peers side by side, and checks each result. See `--help`."""
