"""The clustering estimators."""
