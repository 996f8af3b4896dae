from runtime import Operator, by_name, main


class Pool(Operator):
    """Fills each pool with as many Secrets as its size says, and counts them in its cache."""

    app = "pool"
    watched = ("configmaps", "secrets")

    def __init__(self):
        super().__init__()
        self.created = set()
        self.outcome_unknown = False

    def reconcile(self, name):
        if not (pool := self.cache["configmaps"].get(name)):
            return
        if self.outcome_unknown:
            self.created = set(by_name(self.api.list("secrets", self.selector)["items"]))
            self.outcome_unknown = False
        self.await_own_writes()
        self.created.clear()
        members = sum(secret["metadata"]["labels"]["parent"] == name for secret in self.secrets().values())
        for _ in range(int(pool["data"]["size"]) - members):
            self.outcome_unknown = True
            self.created.add(self.api.create("secrets", self.secret(name, generateName=f"{name}-"))["metadata"]["name"])
            self.outcome_unknown = False

    def secrets(self):
        return self.cache.get("secrets", {})

    def await_own_writes(self, timeout=None):
        self.await_cache(lambda: self.created <= self.secrets().keys(), timeout)


class StaleOwnWrite(Pool):
    def await_own_writes(self):
        super().await_own_writes(timeout=1)


class UnsyncedCache(Pool):
    def await_first_lists(self):
        self.await_cache(lambda: "configmaps" in self.cache)
        super().await_first_lists(timeout=0.3)


if __name__ == "__main__":
    main(Pool, {"stale-own-write": StaleOwnWrite, "unsynced-cache": UnsyncedCache})
