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
print(json.dumps({"listed": listed, "events": events}))
