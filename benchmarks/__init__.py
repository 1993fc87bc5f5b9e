"""Speed beside other tools: `python -m benchmarks`. docs/performance.md has the method."""
