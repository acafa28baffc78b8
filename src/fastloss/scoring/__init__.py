"""The tile's route, the exact shortcuts past it, and the passes that questions and solvers share."""
