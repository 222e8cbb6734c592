"""The parts of tools/compare, tools/report and tools/limiter-study."""
