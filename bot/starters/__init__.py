"""Ready-made projects."""
