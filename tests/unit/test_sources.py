import json
import shutil
import socket
import tarfile
from base64 import b64decode

import pytest

from unkind.kube import helm, manifests
from unkind.kube.sources import render
from unkind.model.errors import UsageError

CHART = "apiVersion: v2\nname: shop\nversion: 1.0.0\n"


def config_map(name, rest="", annotations="{}"):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, annotations: {annotations}}}\n{rest}\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def chart(folder, expression=".Values", **files):
    template = config_map("shown", f"data:\n  it: {{{{ {expression} | toJson | b64enc | quote }}}}")
    return write(folder / "shop", {"Chart.yaml": CHART, "templates/shown.yaml": template, **files})


def rendered(source, **options):
    return render(source, **{"release": "op", "namespace": "ops", "values": None, "kubernetes": "1.31.4", **options})


def names(source):
    return [obj["metadata"]["name"] for obj in rendered(source)]


def shown(source, **options):
    return json.loads(b64decode(rendered(source, **options)[0]["data"]["it"]))


def test_a_chart_sees_its_release_and_a_real_clusters_kinds(tmp_path):
    kinds = ("policy/v1/PodDisruptionBudget", "networking.k8s.io/v1/ServiceCIDR", "shop.io/v1")
    has = " ".join(f'(.Capabilities.APIVersions.Has "{kind}")' for kind in kinds)
    source = chart(tmp_path, f"list .Release.Name .Release.Namespace .Capabilities.KubeVersion.Minor {has}")
    assert shown(source) == ["op", "ops", "31", True, False, False]
    other = {"release": "b", "namespace": "c", "kubernetes": "1.34.3", "api_versions": ["shop.io/v1"]}
    assert shown(source, **other) == ["b", "c", "34", True, True, True]


def test_values_arrive_unchanged_and_the_last_one_wins(tmp_path):
    source = chart(tmp_path, **{"values.yaml": "gone: 1\nkept: 1"})
    file = write(tmp_path, {"a,b.yaml": "size: 1\nfile: true"}) / "a,b.yaml"
    odd = {"y": "n", "a.b": "x,y=z", "tag": "1.10", "e": "1e3", "text": "\U0001f600\x85\n", "list": [1.5, False, None]}
    values = [file, {"size": 2, "gone": None}, odd]
    assert shown(source, values=values) == {"kept": 1, "file": True, "size": 2, **odd}
    file.write_text("file: false")
    assert shown(source, values=values)["file"] is False


def test_crds_and_install_hooks_are_kept_from_a_folder_or_an_archive(tmp_path):
    hooks = {"a": "pre-install", "b": "pre-upgrade, post-install", "c": "pre-delete", "d": "test", "e": "post-upgrade"}
    files = {f"templates/{n}.yaml": config_map(n, annotations=f'{{helm.sh/hook: "{on}"}}') for n, on in hooks.items()}
    source = chart(tmp_path, **files, **{"crds/crd.yaml": config_map("crd")})
    with tarfile.open(tmp_path / "shop.tgz", "w:gz") as archive:
        archive.add(source, "shop")
    for form in (source, source / "Chart.yaml", tmp_path / "shop.tgz"):
        assert sorted(names(form)) == ["a", "b", "crd", "shown"]
    extra = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "extra"}}
    assert names([extra, str(source / "crds")]) == ["extra", "crd"]
    with pytest.raises(UsageError, match=r"lab\.install"):
        manifests.read_manifests(source)


@pytest.mark.parametrize(
    ("files", "values", "said"),
    [
        ({"templates/a.yaml": '{{ required "give a token" .Values.token }}'}, None, "give a token.*Give it the `val"),
        ({"values.schema.json": '{"required": ["token"]}'}, None, "token.*Give it the `values`"),
        ({"templates/a.yaml": "\n{{ nonsense }}"}, None, r"a\.yaml:2.*nonsense.*Correct the chart"),
        ({"Chart.yaml": CHART + "dependencies: [{name: db, version: 1.0.0}]"}, None, "db.*helm dependency build"),
        ({"Chart.yaml": CHART + "kubeVersion: '>=1.33'"}, None, "another version of Kubernetes"),
        ({"templates/shown.yaml": ""}, None, "renders no object"),
        ({"mine.yaml": "a: ["}, "shop/mine.yaml", r"shop/mine\.yaml"),
        ({}, "absent.yaml", r"Cannot read the values in .*absent\.yaml"),
        ({}, {"a": {1}}, "only what JSON can"),
        ({}, [3], "must be a mapping, a file"),
    ],
)
def test_a_chart_that_does_not_render_says_why(tmp_path, monkeypatch, files, values, said):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=f"(?s){said}"):
        rendered(chart(tmp_path, **files), values=values)


def test_values_need_a_chart(tmp_path):
    with pytest.raises(UsageError, match="are for a Helm chart"):
        rendered(write(tmp_path, {"a.yaml": config_map("a")}), values={"a": 1})


def test_helm_has_neither_the_users_settings_nor_the_network(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        monkeypatch.setenv("HELM_DRIVER", "nonsense")
        # This address leads to the same server, and Go does not exempt it from proxies as it does 127.0.0.1.
        schema = json.dumps({"$ref": f"http://0.0.0.0:{server.getsockname()[1]}/schema.json"})
        assert shown(chart(tmp_path, **{"values.schema.json": schema}), values={"a": 1}) == {"a": 1}
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_source_is_rendered_once_and_each_caller_has_its_own_copy(tmp_path, monkeypatch):
    overlay = write(tmp_path / "k", {"kustomization.yaml": "resources: [a.yaml]", "a.yaml": config_map("a")})
    sources = [chart(tmp_path), overlay]
    for obj in rendered(sources):
        obj["metadata"]["name"] = "changed"
    monkeypatch.delattr(helm, "run")
    monkeypatch.delattr(manifests, "run")
    assert names(sources) == ["shown", "a"]


def test_every_change_to_an_input_is_noticed(tmp_path):
    files = {"top/kustomization.yaml": "resources: [../link]", "deep/in/a.yaml": config_map("a")}
    files |= {"one/kustomization.yml": "bases: [../deep]", "deep/Kustomization": "resources: [in/a.yaml]"}
    write(tmp_path, files | {"two/kustomization.yaml": "resources: [../deep]\nnamePrefix: two-"})
    (tmp_path / "link").symlink_to("one")
    assert names(tmp_path / "top") == ["a"]
    write(tmp_path, {"deep/in/a.yaml": config_map("b")})
    assert names(tmp_path / "top") == ["b"]
    (tmp_path / "link").unlink()
    (tmp_path / "link").symlink_to("two")
    assert names(tmp_path / "top" / "kustomization.yaml") == ["two-b"]
    shutil.rmtree(tmp_path / "deep")
    with pytest.raises(UsageError, match="does not build"):
        names(tmp_path / "top")

    source = chart(tmp_path)
    (source / "templates" / "more").symlink_to(write(tmp_path / "more", {"a.yaml": config_map("a")}))
    assert sorted(names(source)) == ["a", "shown"]
    write(tmp_path, {"more/b.yaml": config_map("b")})
    assert sorted(names(source)) == ["a", "b", "shown"]
