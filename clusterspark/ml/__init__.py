"""What every estimator and model shares: Params, the outline of a fit, transform, persistence."""
