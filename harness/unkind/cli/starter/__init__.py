"""What `unkind init` writes: a sample, or a first test for the operator that it finds."""
