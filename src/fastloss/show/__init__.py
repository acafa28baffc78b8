"""A result describes itself once, in `parts`. Text, HTML and frames are all made from that."""
