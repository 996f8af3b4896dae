import time

from runtime import Operator, main


class Launcher(Operator):
    """Makes one Secret with a generated name for each ConfigMap, and notes that there."""

    app = "launcher"
    watched = ("configmaps", "secrets")

    def reconcile(self, name):
        if order := self.api.get("configmaps", name):
            if not self.has_launched(name):
                self.launch(name)
            if order["data"]["state"] != "launched":
                self.api.update("configmaps", order | {"data": {"state": "launched"}})

    def has_launched(self, name):
        return bool(self.children(name))

    def launch(self, name):
        self.api.create("secrets", self.secret(name, generateName=f"{name}-"))

    def is_cached(self, name):
        return any(each["metadata"]["labels"]["parent"] == name for each in self.cache["secrets"].values())


class TrustsTheError(Launcher):
    """Remembers what it has made, and takes an error to mean that it made nothing."""

    def __init__(self):
        super().__init__()
        self.launched = set()

    def has_launched(self, name):
        return name in self.launched or self.is_cached(name)

    def launch(self, name):
        super().launch(name)
        self.launched.add(name)

    def reconcile_failed(self, name, error):
        time.sleep(0.3)  # by when its cache has caught up, as a rule
        super().reconcile_failed(name, error)


class ShortMemory(Launcher):
    """Gives its cache half a second to show what it has made."""

    def __init__(self):
        super().__init__()
        self.launched_at = {}

    def has_launched(self, name):
        if name not in self.launched_at:
            return super().has_launched(name)
        return time.monotonic() - self.launched_at[name] < 0.5 or self.is_cached(name)

    def launch(self, name):
        super().launch(name)
        self.launched_at[name] = time.monotonic()

    def reconcile_failed(self, name, error):
        self.launched_at.pop(name, None)
        super().reconcile_failed(name, error)


if __name__ == "__main__":
    main(Launcher, {"trusts-the-error": TrustsTheError, "short-memory": ShortMemory})
