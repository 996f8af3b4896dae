"""The operating system: processes, ports, certificates, files."""
