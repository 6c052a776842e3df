"""The device: readings in, perturbed reports out."""
