"""Turns the comments of the public headers into the API reference and the man pages."""
