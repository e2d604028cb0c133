"""The published methods as scikit-learn estimators, and the fitting steps they share."""
