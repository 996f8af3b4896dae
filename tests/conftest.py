import os

from hypothesis import settings

# The sessions that these tests start fail on purpose, and do not belong in a workflow's summary.
os.environ.pop("GITHUB_STEP_SUMMARY", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")
