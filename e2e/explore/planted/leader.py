import contextlib
import os
import sys
import threading
import time

from api import ApiError
from launcher import Launcher
from runtime import main

TERM = 2


class Leader(Launcher):
    """A launcher that works only while it holds a Lease. A fixed name refuses what a deposed one had sent."""

    def launch(self, name):
        self.api.create("secrets", self.secret(name, name=name))

    def run(self):
        lease = None
        while not lease:
            with contextlib.suppress(ApiError):
                lease = self.take_the_lease()
            time.sleep(0.05)
        threading.Thread(target=self.renew, daemon=True).start()
        super().run()

    def take_the_lease(self):
        spec = {"holderIdentity": str(os.getpid()), "leaseDurationSeconds": TERM}
        if not (lease := self.api.get("leases", self.app)):
            return self.api.create("leases", {"metadata": {"name": self.app}, "spec": spec})
        time.sleep(TERM)
        return self.api.update("leases", lease | {"spec": spec})  # a conflict, if it was renewed meanwhile

    def renew(self):
        while True:
            time.sleep(TERM / 4)
            with contextlib.suppress(ApiError):
                lease = self.api.get("leases", self.app)
                if not lease or lease["spec"]["holderIdentity"] != str(os.getpid()):
                    print("deposed", file=sys.stderr, flush=True)
                    os._exit(1)
                lease["metadata"]["annotations"] = {"renewed": str(time.time())}
                self.api.update("leases", lease)


class Unfenced(Leader):
    """Holds that a leader who has looked first needs no more."""

    launch = Launcher.launch


if __name__ == "__main__":
    main(Leader, {"unfenced": Unfenced})
