"""imbalanced-learn's samplers and ensembles."""
