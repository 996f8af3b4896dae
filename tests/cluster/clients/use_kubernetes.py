"""Works on ConfigMaps with the official client, and prints what it saw."""

import json
import sys

from kubernetes import client, config, watch

namespace = sys.argv[1]
config.load_kube_config()
api = client.CoreV1Api()

pages = [api.list_namespaced_config_map(namespace, label_selector="given", limit=2)]
while token := pages[-1].metadata._continue:
    pages.append(api.list_namespaced_config_map(namespace, label_selector="given", limit=2, _continue=token))
listed = {item.metadata.name: item.data for page in pages for item in page.items}

api.create_namespaced_config_map(namespace, {"metadata": {"name": "copy"}, "data": listed["large"]})
api.patch_namespaced_config_map("copy", namespace, {"data": {"step": "patched"}})
copy = api.read_namespaced_config_map("copy", namespace)
copy.data["step"] = "replaced"
api.replace_namespaced_config_map("copy", namespace, copy)
api.delete_namespaced_config_map("copy", namespace)

events, since = [], pages[0].metadata.resource_version
for event in watch.Watch().stream(
    api.list_namespaced_config_map, namespace, field_selector="metadata.name=copy", resource_version=since
):
    events.append([event["type"], event["raw_object"]["data"]])
    if event["type"] == "DELETED":
        break


def answer(call, *arguments, **options):
    try:
        response = call(*arguments, _preload_content=False, **options)
    except client.ApiException as error:
        return [error.status, json.loads(error.body)]
    return [response.status, response.headers.get("Warning"), json.loads(response.data)]


def patched(kind, body):
    options = {"_content_type": f"application/{kind}", "field_manager": kind}
    return answer(rbac.patch_namespaced_role, odd, namespace, body, **options)


rbac, odd = client.RbacAuthorizationV1Api(), "a:b ü?"
role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": odd}}
answers = [
    *(answer(rbac.create_namespaced_role, namespace, role) for _ in range(2)),
    patched("merge-patch+json", {"metadata": {"labels": {"merge": "1"}}, "unknown": 1}),
    patched("strategic-merge-patch+json", {"metadata": {"labels": {"strategic": "1"}}}),
    patched("json-patch+json", [{"op": "remove", "path": "/metadata/labels/merge"}]),
    patched("apply-patch+yaml", role | {"metadata": {"labels": {"applied": "1"}}}),
    patched("merge-patch+json", {"metadata": {"labels": {"not valid": "1"}}}),
    answer(rbac.read_namespaced_role, "none", namespace),
    answer(rbac.get_api_resources),
]
rbac.api_client.set_default_header("Impersonate-User", "stranger")
answers.append(answer(rbac.list_namespaced_role, namespace))
print(json.dumps({"listed": listed, "events": events, "answers": answers}))
