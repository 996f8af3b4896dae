"""Which recording a name in a check stands for."""

from unkind.kube.discovery import is_built_in
from unkind.model.events import Recording


def recording_of(recordings: list[Recording], spelling: str) -> Recording | None:
    """The first event of the recording that the name means now, among those of one cluster."""
    latest = {recording.resource: recording for recording in recordings}
    meant = max((each for each in latest.values() if spelling in each.names), key=_claim, default=None)
    return next((each for each in recordings if meant and each.resource == meant.resource), None)


def _claim(recording: Recording) -> tuple[bool, bool, bool, int]:
    group = recording.resource.partition(".")[2]
    # A deleted CRD keeps its names until another takes them. An older history, which has no versions, gives a
    # shared name to each resource that has it; then, as with kubectl, the core and the built-in groups win.
    return recording.echo, not group, is_built_in(group), recording.seq if recording.version else -recording.seq
