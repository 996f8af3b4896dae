from runtime import Operator, main


class Rotator(Operator):
    """Keeps a Secret for each Widget, and replaces it when the Widget's round goes up."""

    app = "rotator"
    watched = ("widgets",)

    def reconcile(self, name):
        if not (widget := self.api.get("widgets", name)):
            return
        if widget.get("status", {}).get("round") != widget["spec"]["round"]:
            widget = self.begin_round(widget)
        is_new = not self.api.get("secrets", name) and self.api.create("secrets", self.secret(name, name=name))
        if self.is_to_report(widget, is_new):
            self.report(widget, "Ready")

    def begin_round(self, widget):
        self.api.delete("secrets", widget["metadata"]["name"])
        return self.report(widget, "Rotating")

    def is_to_report(self, widget, is_new):
        return widget["status"]["phase"] != "Ready"

    def report(self, widget, phase):
        return self.api.update("widgets", widget | {"status": {"round": widget["spec"]["round"], "phase": phase}})


class RoundFirst(Rotator):
    def begin_round(self, widget):
        widget = self.report(widget, "Rotating")
        self.api.delete("secrets", widget["metadata"]["name"])
        return widget


class ReportsOnce(Rotator):
    def is_to_report(self, widget, is_new):
        return is_new


if __name__ == "__main__":
    main(Rotator, {"round-first": RoundFirst, "reports-once": ReportsOnce})
