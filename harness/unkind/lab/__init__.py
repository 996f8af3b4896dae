"""One run: wires the parts together, gives tests their handles, and owns the clean-up."""
