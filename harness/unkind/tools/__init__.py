"""The programs that unkind runs, and the per-user cache that they are installed into."""
