"""From weights to restored frames and files."""
