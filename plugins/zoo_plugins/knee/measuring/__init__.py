"""From label maps to thickness, areas and regions, without torch. See docs/measurements.md."""
