"""What the reference controllers share: a client, informers, a work queue and process plumbing."""
