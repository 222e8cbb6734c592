"""The parts of tools/compare and tools/report."""
