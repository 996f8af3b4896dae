import copy

from runtime import Operator, main

FINALIZER = "planted.unkind.test/key"


class Volumes(Operator):
    """Keeps a key for each volume, and removes it under a finalizer."""

    app = "volumes"
    first_list_version = "0"

    def read(self, name):
        return self.api.get("configmaps", name)

    def reconcile(self, name):
        if not (volume := self.read(name)):
            return
        protected = FINALIZER in volume["metadata"].setdefault("finalizers", [])
        if "deletionTimestamp" not in volume["metadata"]:
            if not protected:
                volume["metadata"]["finalizers"].append(FINALIZER)
                self.api.update("configmaps", volume)
            if not self.api.get("secrets", name):
                self.api.create("secrets", self.secret(name, name=name))
        elif protected:
            self.finalize(volume)

    def finalize(self, volume):
        self.delete_key(volume)
        self.release(volume)

    def delete_key(self, volume):
        return self.api.delete("secrets", volume["metadata"]["name"])

    def release(self, volume):
        volume["metadata"]["finalizers"].remove(FINALIZER)
        self.api.update("configmaps", volume)


class ReleaseFirst(Volumes):
    def finalize(self, volume):
        self.release(volume)
        self.delete_key(volume)


class StuckFinalizer(Volumes):
    def finalize(self, volume):
        if self.delete_key(volume):
            self.release(volume)


class DropConflict(Volumes):
    """Expects the write that won to bring an event of its own."""

    def reconcile_failed(self, name, error):
        if error.status != 409:
            super().reconcile_failed(name, error)


class OldView(Volumes):
    """Deletes a key on the word of its cache."""

    def read(self, name):
        return copy.deepcopy(self.cache["configmaps"].get(name))


if __name__ == "__main__":
    bugs = {"release-first": ReleaseFirst, "stuck-finalizer": StuckFinalizer, "drop-conflict": DropConflict}
    main(Volumes, bugs | {"old-view": OldView})
