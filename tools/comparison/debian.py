"""Peers that Debian packages."""

from .programs import call


def version(package: str) -> str:
    return call("dpkg-query", "--show", "--showformat=${source:Upstream-Version}", package)
