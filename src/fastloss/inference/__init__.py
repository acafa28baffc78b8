"""How far a fit can be trusted: its weights' standard errors, and rows that own a weight."""
