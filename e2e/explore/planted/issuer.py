from api import ApiError
from runtime import Operator, main


class Issuer(Operator):
    """Issues one Secret for each request. The garbage collector takes it away with the request."""

    app = "issuer"

    def reconcile(self, name):
        request = self.api.get("configmaps", name)
        if request and self.is_open(request):
            self.fulfil(request)

    def is_open(self, request):
        return request["data"]["state"] in ("wanted", "retrying")

    def fulfil(self, request):
        try:
            self.issue(request)
        except ApiError:
            self.api.update("configmaps", request | {"data": {"state": "retrying"}})
            raise
        self.mark_issued(request)

    def issue(self, request):
        name, uid = request["metadata"]["name"], request["metadata"]["uid"]
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid}
        self.create_owned(self.secret(name, **self.naming(name)), {"ownerReferences": [owner]})

    def naming(self, name):
        return {"name": name}

    def create_owned(self, secret, ownership):
        secret["metadata"] |= ownership
        self.api.create("secrets", secret)

    def mark_issued(self, request):
        self.api.update("configmaps", request | {"data": {"state": "issued"}})


class GeneratedName(Issuer):
    def naming(self, name):
        return {"generateName": f"{name}-"}


class StatusFirst(Issuer):
    def fulfil(self, request):
        self.mark_issued(request)
        self.issue(request)


class LateOwner(Issuer):
    def create_owned(self, secret, ownership):
        if created := self.api.create("secrets", secret):
            created["metadata"] |= ownership
            self.api.update("secrets", created)


class ForgottenRetry(Issuer):
    """Goes on only with the retries that it began itself."""

    def __init__(self):
        super().__init__()
        self.begun = set()

    def is_open(self, request):
        if request["data"]["state"] == "wanted":
            self.begun.add(request["metadata"]["uid"])
        return super().is_open(request) and request["metadata"]["uid"] in self.begun


if __name__ == "__main__":
    bugs = {"generated-name": GeneratedName, "status-first": StatusFirst, "late-owner": LateOwner}
    main(Issuer, bugs | {"forgotten-retry": ForgottenRetry})
