"""The local stack: an AWS emulator and the functions, on loopback only."""
