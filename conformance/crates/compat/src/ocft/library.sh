#!/bin/bash
# What the cases of an ocft configuration can rely on.
# shellcheck disable=SC2034,SC2154,SC1091

OCF_SUCCESS=0 OCF_ERR_GENERIC=1 OCF_ERR_ARGS=2 OCF_ERR_UNIMPLEMENTED=3 OCF_ERR_PERM=4 OCF_ERR_INSTALLED=5
OCF_ERR_CONFIGURED=6 OCF_NOT_RUNNING=7 OCF_RUNNING_MASTER=8 OCF_FAILED_MASTER=9
OCF_RUNNING_PROMOTED=8 OCF_FAILED_PROMOTED=9 OCF_DEGRADED=190 OCF_DEGRADED_PROMOTED=191
export OCF_RA_VERSION_MAJOR=1 OCF_RA_VERSION_MINOR=0 OCF_RESOURCE_INSTANCE=${OCF_RESOURCE_INSTANCE:-ocft}
export HA_SBIN_DIR=$__OCFT__work/stubs OCF_LIB=$OCF_ROOT/lib/heartbeat
[[ ! -r $OCF_LIB/ocf-directories ]] || . "$OCF_LIB/ocf-directories"

get_rundir() { echo /run; }
loopbackeddev() {
    echo "ERROR: the sandbox has no loop devices." >&2
    exit 2
}
[[ $__OCFT__work == /ocfkit ]] || . /usr/share/resource-agents/ocft/helpers.sh 2>/dev/null

__OCFT__at_exit=()
trap 'for __OCFT__code in "${__OCFT__at_exit[@]}"; do eval "$__OCFT__code"; done' EXIT
quit() { exit "$1"; }

__OCFT__fail() {
    echo "$1"
    [[ ! -s $__OCFT__work/agent.log ]] || tail -n 40 "$__OCFT__work/agent.log"
    exit 1
}

__OCFT__require() {
    (($1 == 0)) || { echo "ERROR: '$2' failed, the return code is $1."; exit 1; }
}

__OCFT__run() {
    local began=$SECONDS
    export OCF_RESKEY_CRM_meta_timeout=${OCF_RESKEY_CRM_meta_timeout:-$((__OCFT__limit * 1000))}
    [[ -x $__OCFT__dir/$OCF_RESOURCE_TYPE ]] || { echo "ERROR: there is no agent $__OCFT__dir/$OCF_RESOURCE_TYPE."; exit 1; }
    __OCFT__rc=0
    setsid --wait timeout --kill-after 3 "$__OCFT__limit" "$__OCFT__dir/$OCF_RESOURCE_TYPE" "$1" >"$__OCFT__work/agent.log" 2>&1 ||
        __OCFT__rc=$?
    if ((SECONDS - began >= __OCFT__limit && (__OCFT__rc == 124 || __OCFT__rc == 137))); then
        __OCFT__fail "ERROR: The agent was hanging in $1, and was killed."
    fi
    [[ -z $__OCFT__verbose ]] || { echo "    Running agent: $1 gave $__OCFT__rc"; cat "$__OCFT__work/agent.log"; }
}

__OCFT__expect() {
    local wanted=$2
    [[ $wanted =~ ^[0-9]+$ ]] || wanted=${!2}
    [[ -n $wanted ]] || { echo "ERROR: $2 is not the name of an exit code."; exit 1; }
    __OCFT__run "$1"
    ((__OCFT__rc == wanted)) || __OCFT__fail "Agent returned $__OCFT__rc from $1. Expected: '$2' ($wanted)."
}

__OCFT__arrange() {
    if [[ $1 == start || $1 == stop ]]; then
        __OCFT__run monitor
        case $1:$__OCFT__rc in
            start:0 | start:8 | stop:7) return ;;
            start:7 | stop:0 | stop:8) ;;
            *) __OCFT__fail "ERROR: monitor failed before $1, the return code is $__OCFT__rc." ;;
        esac
    fi
    __OCFT__run "$1"
    [[ $1 == monitor ]] || ((__OCFT__rc == 0)) || __OCFT__fail "ERROR: $1 failed, the return code is $__OCFT__rc."
}
