"""`sayso.yaml` and the environment, as typed models."""
