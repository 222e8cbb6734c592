"""The parts of tools/limiter-study."""
