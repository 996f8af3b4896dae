"""Admission policies for tests."""

from unkind import ApiError
from unkind.system.background import poll

GROUP = "admissionregistration.k8s.io/v1"


def denial(resource, operation, unless="false"):
    """A policy named "deny", and its binding."""
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": [operation], "resources": [resource]}
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": unless}],
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": "deny", "validationActions": ["Deny"]},
    }
    return [{"apiVersion": GROUP, "kind": k, "metadata": {"name": "deny"}, "spec": spec} for k, spec in specs.items()]


def await_denial(connection, method, path, body, headers=None):
    def is_denied():
        try:
            connection.request(method, path, body, query={"dryRun": "All"}, headers=headers)
        except ApiError as error:
            return "denied request" in str(error)
        return False

    poll(is_denied, 30, lambda: "The policy never came into force.")
