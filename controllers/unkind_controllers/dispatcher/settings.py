from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    namespace: str = "default"
    origin: str = "manager"
    cluster_workers: int = 8
    worker_timeout: float = 30.0
    lost_grace: float = 900.0
