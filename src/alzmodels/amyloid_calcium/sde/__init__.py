"""The stochastic equations: their paths, their densities and the course from health to the plateau."""
