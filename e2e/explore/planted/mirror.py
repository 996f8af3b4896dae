import base64
import sys
import time

from runtime import Operator, main


class Mirror(Operator):
    """Keeps a copy of each ConfigMap in a Secret of the same name."""

    app = "mirror"
    watched = ("configmaps", "secrets")

    def reconcile(self, name):
        source, copy = self.api.get("configmaps", name), self.api.get("secrets", name)
        if not source:
            if copy:
                self.api.delete("secrets", name)
            return
        data = {key: base64.b64encode(value.encode()).decode() for key, value in source["data"].items()}
        if not copy:
            self.api.create("secrets", self.secret(name, name=name) | {"data": data})
        elif self.needs_update(copy, data):
            self.api.update("secrets", copy | {"data": data})

    def needs_update(self, copy, data):
        return copy["data"] != data


class MissedDelete(Mirror):
    def affected_by_list(self, before, after):
        return after


class ExitOn500(Mirror):
    def reconcile_failed(self, name, error):
        if error.status == 500:
            sys.exit(f"unexpected answer: {error}")
        super().reconcile_failed(name, error)


class NoRewatch(Mirror):
    """Takes every 4xx but an expired watch for a mistake of its own, which asking again would not cure."""

    def watches_again_after(self, error):
        return error.status == 410 or error.status not in range(400, 500)


class HotLoop(Mirror):
    """After a conflict it suspects a rival, and stamps the copy on every pass. Each stamp brings another pass."""

    contested = False

    def reconcile_failed(self, name, error):
        self.contested |= error.status == 409
        super().reconcile_failed(name, error)

    def needs_update(self, copy, data):
        if self.contested:
            copy["metadata"]["annotations"] = {"planted.unkind.test/claimed": str(time.time())}
        return self.contested or super().needs_update(copy, data)


class SameEdition(Mirror):
    """After a list it passes over each source whose edition it has seen, even that of another by the same name."""

    def affected_by_list(self, before, after):
        def edition(objects, name):
            return name in objects and objects[name]["metadata"]["labels"].get("edition", object())

        return {name: obj for name, obj in (before | after).items() if edition(before, name) != edition(after, name)}


class GivesUp(Mirror):
    """Takes a refused connection for a wrong address."""

    def watches_again_after(self, error):
        return not isinstance(error.__cause__, ConnectionRefusedError)


if __name__ == "__main__":
    bugs = {"missed-delete": MissedDelete, "exit-on-500": ExitOn500, "no-rewatch": NoRewatch, "hot-loop": HotLoop}
    main(Mirror, bugs | {"same-edition": SameEdition, "gives-up": GivesUp})
