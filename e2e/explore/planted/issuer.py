from runtime import Operator, main


class Issuer(Operator):
    """Issues one Secret for each request. The garbage collector takes it away with the request."""

    app = "issuer"

    def reconcile(self, name):
        request = self.api.get("configmaps", name)
        if request and request["data"]["state"] == "wanted":
            self.fulfil(request)

    def fulfil(self, request):
        self.issue(request)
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


if __name__ == "__main__":
    main(Issuer, {"generated-name": GeneratedName, "status-first": StatusFirst, "late-owner": LateOwner})
