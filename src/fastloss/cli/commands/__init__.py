"""The commands, one a file. A command's docstring is its help."""
