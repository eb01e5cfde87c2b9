"""Makes test vectors with signatures that this project's own code did not compute."""
