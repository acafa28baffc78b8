"""Checked, packed orders and the weights that go with them."""
