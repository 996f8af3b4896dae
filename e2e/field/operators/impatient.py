"""Gives up on a quiet watch after 3 s, not 70. Releases before kopf 1.44.0 ignore the setting."""

import kopf


@kopf.on.startup()
def configure(settings, **_):
    settings.watching.inactivity_timeout = 3
