# Debian 13's Docker over Debian 12's containerd, for with-engine.
# Debian 12's own Docker cannot run a privileged container on a machine that lacks any capability.

install_engine() {
    install_packages containerd runc
    if [[ ! -d $store/bin ]]; then
        echo "with-engine: unpacking Docker into $store/bin" >&2
        rm -rf "$store/partial"
        mkdir -p "$store/partial/bin"
        mmdebstrap --quiet --variant=extract --include=docker.io,docker-cli trixie "$store/partial/root"
        find "$store/partial/root/usr" -type f \( -name docker -o -name dockerd -o -name docker-proxy \) \
            -executable -exec mv --target-directory="$store/partial/bin" {} +
        mv "$store/partial/bin" "$store/bin"
        rm -rf "$store/partial"
    fi
}

start_engine() {
    export PATH=$store/bin:$PATH DOCKER_HOST=unix://$state/docker.sock DOCKER_CONFIG=$state/client
    unset DOCKER_CONTEXT
    echo '{}' >"$state/daemon.json"
    setpriv --pdeathsig TERM setsid "${inside[@]}" dockerd --host="$DOCKER_HOST" --config-file="$state/daemon.json" \
        --data-root="$store/data" --exec-root="$state/exec" --pidfile="$state/docker.pid" \
        &>"$store/dockerd.log" 9>&- &
    dockerd=$!
    local deadline=$((SECONDS + 60))
    until docker version &>/dev/null; do
        if ((SECONDS > deadline)) || ! kill -0 "$dockerd" 2>/dev/null; then
            fail "dockerd did not start. The end of $store/dockerd.log:"$'\n'"$(tail "$store/dockerd.log")"
        fi
        sleep 0.1
    done
}

remove_containers() {
    docker ps --all --quiet | xargs --no-run-if-empty docker rm --force --volumes
    docker image prune --force
}

stop_engine() {
    [[ -z ${dockerd:-} ]] || stop "$dockerd"
}
