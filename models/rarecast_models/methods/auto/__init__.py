"""The default method: several learners, blended by their held-out log loss."""
