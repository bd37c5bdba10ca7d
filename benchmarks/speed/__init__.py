"""The farm's speed, as ratios. docs/performance.md gives the method and the figures."""
