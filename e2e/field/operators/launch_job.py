"""Creates a Job by the call with which Dagster launches a run, and exits."""

import json
import sys

from dagster_k8s.client import DagsterKubernetesClient
from kubernetes import config

config.load_kube_config()
launcher = DagsterKubernetesClient.production_client()
launcher.create_namespaced_job_with_retries(json.loads(sys.argv[1]), "default", wait_time_between_attempts=0.1)
