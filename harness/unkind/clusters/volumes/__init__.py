"""Storage for ordinary claims: a default class, and the provisioner behind it."""
