"""The two short ways to an installed operator: a scenario, and the test that `unkind init` writes."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from commands import command
from shipped import COMMAND, manifests
from support import configmap

from unkind.scenario.scenario import Scenario

WORDS = [str(word) for word in COMMAND]
# Without net/http, it compiles in seconds even with a cold cache.
MAIN = """package main

import "os"
import "syscall"

func main() { panic(syscall.Exec(%s, append([]string{%s}, os.Args[1:]...), syscall.Environ())) }
"""


def test_a_scenario_installs_strikes_and_upgrades(lab):
    def greeted(name, release):
        check = {"object": f"cm/to-{name}", "path": ".data.release", "equals": release}
        return [{"apply": configmap(name, {"greet": "me"})}, {"eventually": check}]

    steps = [
        {"start": "op"},
        {"inject": {"fault": "latency", "delay": "10ms", "target": "op/webhook"}},
        *greeted("a", "1"),
        {"heal": "latency"},
        {
            "upgrade": {
                "controller": "op",
                "command": [*WORDS, "--release=2"],
                "leaveOut": "ValidatingWebhookConfiguration",
            }
        },
        *greeted("rude", "2"),
    ]
    op = {"install": manifests(), "command": WORDS, "namespace": "system"}
    document = {"apiVersion": "unkind/v1", "kind": "Scenario", "controllers": {"op": op}, "steps": steps}
    Scenario(Path("it.scenario.yaml"), document).play(lab._run)


@pytest.mark.skipif(not shutil.which("go"), reason="needs go")
def test_what_init_writes_in_a_kubebuilder_project_passes(tmp_path):
    files = {
        "PROJECT": "projectName: greeter",
        "go.mod": "module example.test/greeter\n\ngo 1.21\n",
        "cmd/main.go": MAIN % (json.dumps(WORDS[0]), json.dumps(WORDS)[1:-1]),
        "config/default/kustomization.yaml": "namespace: system\nresources: [all.yaml]",
        "config/default/all.yaml": yaml.safe_dump_all(manifests()),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    code, output = command(tmp_path, "unkind", "init")
    assert (code, "TODO" in output) == (0, False), output
    code, output = command(tmp_path, "pytest", "test_operator.py")
    assert (code, "1 passed" in output) == (0, True), output
