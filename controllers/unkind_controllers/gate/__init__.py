"""Holds back a workload's pods until its ConfigMaps and Secrets exist (wave-k8s/wave #192)."""
