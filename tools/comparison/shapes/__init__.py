"""The parts of tools/shape-study."""
