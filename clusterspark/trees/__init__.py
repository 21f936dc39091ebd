"""The decision tree estimator and its model."""
