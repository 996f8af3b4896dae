"""Waits with kr8s until a Job is complete, and exits."""

from kr8s.objects import Job

Job.get("backup", namespace="default").wait(["condition=Complete", "condition=Failed"], timeout=60)
