"""The API proxy: it understands a controller's requests and watches, records them, and injects faults."""
