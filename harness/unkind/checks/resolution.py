"""Which recording a name in a check stands for."""

from unkind.model.events import Recording


def recording_of(recordings: list[Recording], spelling: str) -> Recording | None:
    # As with kubectl, the core group wins a name that several groups share.
    candidates = (recording for recording in recordings if spelling in recording.names)
    return min(candidates, key=lambda recording: "." in recording.resource, default=None)
