"""The ways into the engine: `accelerate`, `explain`, `verify`, `respond` and `gradients`."""
