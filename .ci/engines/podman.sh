# Debian 12's Podman, for with-engine. It has no daemon: its networks appear in the namespace of whoever calls it.

install_engine() {
    install_packages podman runc netavark aardvark-dns
}

start_engine() {
    # Every Podman on a machine would otherwise share one DNS server, which listens in only one network namespace.
    mkdir -p /run/containers "$state/shared"
    mount --bind "$state/shared" /run/containers
    export CONTAINERS_CONF=$state/containers.conf CONTAINERS_STORAGE_CONF=$state/storage.conf
    cat >"$CONTAINERS_CONF" <<TOML
[containers]
# Podman's defaults raise the limits, which takes CAP_SYS_RESOURCE.
default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=30000:30000"]
log_driver = "k8s-file"

[engine]
runtime = "runc" # crun refuses a machine that mounts both versions of cgroups
cgroup_manager = "cgroupfs"
events_logger = "none"
tmp_dir = "$state/libpod"

[network]
network_backend = "netavark"
network_config_dir = "$store/networks"
TOML
    cat >"$CONTAINERS_STORAGE_CONF" <<TOML
[storage]
driver = "overlay"
graphroot = "$store/data"
runroot = "$state/storage"
TOML
}

remove_containers() {
    "${inside[@]}" podman rm --all --force --volumes --time=0
    "${inside[@]}" podman volume prune --force
    "${inside[@]}" podman image prune --force
}

stop_engine() { :; }
