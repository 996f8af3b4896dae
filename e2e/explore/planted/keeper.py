from runtime import Operator, main

CONTAINER = {"name": "main", "image": "busybox:stable", "imagePullPolicy": "IfNotPresent", "command": ["sleep", "3600"]}


class Keeper(Operator):
    """Keeps a pod running for each ConfigMap."""

    app = "keeper"
    watched = ("configmaps", "pods")

    def reconcile(self, name):
        if self.api.get("configmaps", name) and not self.api.get("pods", name):
            spec = {"containers": [CONTAINER], "terminationGracePeriodSeconds": 1}
            self.api.create("pods", {"metadata": {"name": name, "labels": {"app": self.app}}, "spec": spec})


class NeverLooksBack(Keeper):
    watched = ("configmaps",)


if __name__ == "__main__":
    main(Keeper, {"never-looks-back": NeverLooksBack})
