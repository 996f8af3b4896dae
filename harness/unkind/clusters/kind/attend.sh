# Attends the first life of one container, inside its node. Arguments: NAMESPACE POD UID CONTAINER.
# Its log goes to stdout. Each line of stdin is a signal for it, and stderr answers `done`.
# stderr ends with `exit CODE KUBELET`, where KUBELET says whether that is active.
logs=/var/log/pods/$1_$2_$3/$4
filter="labels.\"io.kubernetes.pod.uid\"==$3,labels.\"io.kubernetes.container.name\"==$4"
folder= pid= order=

finish() {
    echo "exit $1 $(systemctl is-active kubelet)" >&2
    exit
}

# The oldest, in case the kubelet has tried again already.
find_container() {
    local ids
    ids=$(ctr --namespace=k8s.io containers list --quiet "$filter") && [[ -n $ids ]] || return
    folder=$(cd /var/lib/containerd/io.containerd.grpc.v1.cri/containers && realpath "$(ls -dtr $ids | head -1)")
}

follow_log() {
    sleep infinity &
    local keeper=$!
    tail --lines=+1 --follow=name --retry --sleep-interval=0.05 --pid=$keeper "$logs/0.log" 2>/dev/null &
    trap "kill $keeper; wait" EXIT
}

signal_all() {
    kill "-$1" $(grep --files-with-matches "${folder##*/}" /proc/[0-9]*/cgroup | cut -d/ -f3)
} 2>/dev/null

while :; do
    if [[ -z $folder && -f $logs/0.log ]]; then
        # containerd does not start a container whose log it cannot open, so there is no second life.
        mkdir -p "$logs"/{1..20}.log
        find_container && follow_log
    fi
    if [[ -n $folder ]]; then
        { read -r status || [[ -n $status ]]; } 2>/dev/null <"$folder/status" || finish 137
        if [[ $status =~ \"FinishedAt\":[1-9] ]]; then
            [[ $status =~ \"Message\":\"(([^\"\\]|\\.)+)\" ]] && echo "said ${BASH_REMATCH[1]}" >&2
            [[ $status =~ \"ExitCode\":([0-9]+) ]]
            finish "${BASH_REMATCH[1]:-255}"
        fi
        [[ $status =~ \"Pid\":([1-9][0-9]*) ]] && pid=${BASH_REMATCH[1]}
    fi
    if [[ -n $pid && -n $order ]]; then
        if [[ $order == TERM ]]; then kill -TERM "$pid" 2>/dev/null && signal_all CONT; else signal_all "$order"; fi
        order=
    elif [[ $order == KILL || $order == TERM ]] && mkdir -p "$logs/0.log" 2>/dev/null; then
        mkdir -p "$logs"/{1..20}.log
        finish 137 # it had not begun, and now never will
    fi
    [[ -z ${asked:-} ]] || echo done >&2
    asked=
    # Only whole lines are read, so that the time-out cannot cut one.
    if read -r -t 0; then
        read -r next || exit
        [[ $order == KILL ]] || order=$next
        asked=yes
    else
        sleep 0.05
    fi
done
