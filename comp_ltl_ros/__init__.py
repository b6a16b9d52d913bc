"""LTL missions for mobile robots, driven by composed skills."""
