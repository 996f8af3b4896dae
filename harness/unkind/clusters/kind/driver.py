"""Creates or deletes one cluster through pytest-kind. The only importer of `pytest_kind`.

It runs as a process of its own, because KindCluster has no time-outs and writes into the working directory.
"""

import subprocess
import sys
from pathlib import Path

from pytest_kind import KindCluster


def main(action: str, name: str, kind: str, kubectl: str, image: str = "", config: str = "") -> int:
    cluster = KindCluster(
        name, kubeconfig=Path("kubeconfig").absolute(), image=image, kind_path=Path(kind), kubectl_path=Path(kubectl)
    )
    try:
        if action == "create":
            cluster.create(config_file=config)
        else:
            cluster.delete()
    except subprocess.CalledProcessError as error:
        return error.returncode  # kind has said why
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
