"""The objects with which a Kueue manager sends Jobs to worker clusters."""

from objects import pod_spec

# As it ships, Kueue joins a worker only if that serves every kind of job that Kueue knows.
OTHER_JOBS = {
    "jobset.x-k8s.io/v1alpha2": ["JobSet"],
    "kubeflow.org/v1": ["JAXJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob"],
    "kubeflow.org/v2beta1": ["MPIJob"],
    "leaderworkerset.x-k8s.io/v1": ["LeaderWorkerSet"],
    "ray.io/v1": ["RayCluster", "RayJob", "RayService"],
    "trainer.kubeflow.org/v1alpha1": ["TrainJob"],
    "workload.codeflare.dev/v1beta2": ["AppWrapper"],
}


def other_job_kinds():
    for api, kinds in OTHER_JOBS.items():
        group, version = api.split("/")
        versions = [
            {"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        ]
        for kind in kinds:
            names = {"kind": kind, "plural": f"{kind.lower()}s"}
            yield {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": f"{names['plural']}.{group}"},
                "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": versions},
            }


def kueue(kind, name, **spec):
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec}


def queues(cpu, **more):
    flavors = [{"name": "any", "resources": [{"name": "cpu", "nominalQuota": cpu}]}]
    groups = [{"coveredResources": ["cpu"], "flavors": flavors}]
    return [
        kueue("ResourceFlavor", "any"),
        kueue("ClusterQueue", "main", namespaceSelector={}, resourceGroups=groups, **more),
        kueue("LocalQueue", "main", clusterQueue="main"),
    ]


def worker(name, kubeconfig):
    metadata = {"name": name, "namespace": "kueue-system"}
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata,
        "stringData": {"kubeconfig": kubeconfig.read_text()},
    }
    return [
        secret,
        kueue("MultiKueueCluster", name, clusterSource={"kubeConfig": {"locationType": "Secret", "location": name}}),
    ]


def dispatching(*workers):
    config = {"apiGroup": "kueue.x-k8s.io", "kind": "MultiKueueConfig", "name": "workers"}
    return [
        kueue("MultiKueueConfig", "workers", clusters=workers),
        kueue("AdmissionCheck", "dispatch", controllerName="kueue.x-k8s.io/multikueue", parameters=config),
        *queues(8, admissionChecksStrategy={"admissionChecks": [{"name": "dispatch"}]}),
    ]


def job(cpu):
    spec = pod_spec(cpu=cpu, restartPolicy="Never")
    metadata = {"name": "train", "labels": {"kueue.x-k8s.io/queue-name": "main"}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": spec}}}


def are_active(objects):
    def is_active(obj):
        return any((each["type"], each["status"]) == ("Active", "True") for each in obj["status"]["conditions"])

    return bool(objects) and all(map(is_active, objects))
