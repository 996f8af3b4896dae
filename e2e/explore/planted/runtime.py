"""List, watch and reconcile. Each decision is a method, so that a planted bug can replace exactly one."""

import argparse
import os
import queue
import threading
import time

from api import Api, ApiError

RETRY_SECONDS = 0.05


def by_name(objects):
    return {obj["metadata"]["name"]: obj for obj in objects}


class Operator:
    """Looks after the ConfigMaps labelled `app: APP`, each of which has Secrets labelled `parent: ITS_NAME`."""

    app: str
    watched = ("configmaps",)
    first_list_version = ""  # with "0", as client-go asks, any apiserver's cache may answer

    def __init__(self):
        self.api = Api()
        self.selector = f"app%3D{self.app}"
        self.cache = {}
        self.cache_changed = threading.Condition()
        self._queue = queue.SimpleQueue()

    def reconcile(self, name):
        raise NotImplementedError

    def secret(self, parent, **metadata):
        return {"metadata": {"labels": {"app": self.app, "parent": parent}, **metadata}}

    def children(self, parent):
        """As the apiserver has them now."""
        return self.api.list("secrets", f"parent%3D{parent}")["items"]

    def await_cache(self, condition, timeout=None):
        with self.cache_changed:
            self.cache_changed.wait_for(condition, timeout)

    def await_first_lists(self, timeout=None):
        self.await_cache(lambda: len(self.cache) == len(self.watched), timeout)

    def affected_by_list(self, before, after):
        return before | after

    def watches_again_after(self, error):
        return True

    def reconcile_failed(self, name, error):
        threading.Timer(RETRY_SECONDS, self._queue.put, [name]).start()

    def run(self):
        for resource in self.watched:
            threading.Thread(target=self._follow, args=[resource], daemon=True).start()
        self.await_first_lists()
        while True:
            name = self._queue.get()
            try:
                self.reconcile(name)
            except ApiError as error:
                print(f"cannot reconcile {name}: {error}", flush=True)
                self.reconcile_failed(name, error)

    def _follow(self, resource):
        while True:
            try:
                self._list_and_watch(resource)
            except ApiError as error:
                print(f"cannot follow {resource}: {error}", flush=True)
                if not self.watches_again_after(error):
                    return
            time.sleep(RETRY_SECONDS)

    def _list_and_watch(self, resource):
        listing = self.api.list(resource, self.selector, "" if resource in self.cache else self.first_list_version)
        objects = by_name(listing["items"])
        self._publish(resource, objects, self.affected_by_list(self.cache.get(resource, {}), objects))
        for action, obj in self.api.watch(resource, self.selector, listing["metadata"]["resourceVersion"]):
            changed = by_name([obj])
            objects = objects | changed
            if action == "DELETED":
                del objects[obj["metadata"]["name"]]
            self._publish(resource, objects, changed)

    def _publish(self, resource, objects, affected):
        with self.cache_changed:
            self.cache[resource] = objects
            self.cache_changed.notify_all()
        for name, obj in affected.items():
            self._queue.put(obj["metadata"]["labels"].get("parent", name))


def main(correct, bugs):
    parser = argparse.ArgumentParser(description=correct.__doc__)
    parser.add_argument("--bug", default=os.environ.get("PLANTED_BUG"), help="default: $PLANTED_BUG, or none")
    bug = parser.parse_args().bug
    if bug and bug not in bugs:
        parser.error(f"There is no bug '{bug}'. Choose from: {', '.join(bugs)}.")
    bugs.get(bug, correct)().run()
