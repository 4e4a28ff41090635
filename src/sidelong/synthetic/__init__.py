"""Generated data with known answers, for the demo, tests and benchmarks."""
