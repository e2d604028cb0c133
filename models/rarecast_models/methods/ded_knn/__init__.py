"""ded-kNN: denoised, entropy-weighted kNN."""
