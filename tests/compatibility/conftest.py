# A recorded finding is a scenario that fails on purpose.
collect_ignore = ["inputs", "releases"]
