"""BABoost: AdaBoost balanced by class."""
