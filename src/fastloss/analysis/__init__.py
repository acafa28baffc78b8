"""The public questions, one a file. Nothing below this layer imports them."""
