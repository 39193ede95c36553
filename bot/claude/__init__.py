"""The Messages API: requests, stop reasons, errors and usage."""
