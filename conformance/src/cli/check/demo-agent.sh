#!/bin/sh
# A promotable resource agent for `ocfkit check --demo`. Its service is a process that sleeps.

rundir=${OCF_RESKEY_rundir:-/run/demo-$OCF_RESOURCE_INSTANCE}

meta_data() {
    cat <<XML
<?xml version="1.0"?>
<resource-agent name="demo" version="1.0">
  <version>1.1</version>
  <longdesc lang="en">Runs a process that sleeps, and keeps its role in a file.</longdesc>
  <shortdesc lang="en">Example promotable resource</shortdesc>
  <parameters>
    <parameter name="rundir" unique-group="rundir">
      <longdesc lang="en">The directory for the pid and the role.</longdesc>
      <shortdesc lang="en">State directory</shortdesc>
      <content type="string" default="/run/demo-$OCF_RESOURCE_INSTANCE"/>
    </parameter>
  </parameters>
  <actions>
    <action name="start" timeout="20s"/>
    <action name="stop" timeout="20s"/>
    <action name="promote" timeout="20s"/>
    <action name="demote" timeout="20s"/>
    <action name="notify" timeout="20s"/>
    <action name="monitor" timeout="20s" interval="10s" role="Promoted"/>
    <action name="monitor" timeout="20s" interval="11s" role="Unpromoted"/>
    <action name="validate-all" timeout="20s"/>
    <action name="meta-data" timeout="5s"/>
  </actions>
</resource-agent>
XML
}

# A pid alone may have passed to a stranger, so the start time is recorded with it.
identity() {
    read -r _ _ state _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ started _ <"/proc/$1/stat" || return 1
    case $state in Z | X) return 1 ;; *) echo "$1 $started" ;; esac
} 2>/dev/null

running() {
    read -r pid since <"$rundir/pid" && [ "$(identity "$pid")" = "$pid $since" ]
} 2>/dev/null

score() {
    crm_attribute --promotion "$@" || true
}

start() {
    running && return 0
    mkdir -p "$rundir" && rm -f "$rundir/promoted" || return 1
    setsid sleep 86400 >/dev/null 2>&1 &
    if ! identity $! >"$rundir/pid"; then
        kill -KILL $!
        echo "ocf-exit-reason:cannot write to $rundir" >&2
        return 1
    fi
    score --update 5
}

stop() {
    running && kill -KILL "$pid"
    while running; do sleep 0.01; done
    rm -f "$rundir/pid" "$rundir/promoted" && score --delete
}

monitor() {
    running || return 7
    if [ -e "$rundir/promoted" ]; then
        score --update 10
        return 8
    fi
    score --update 5
}

# Pacemaker also demotes an instance that has died. It may stay down only if a stop follows.
demote() {
    rm -f "$rundir/promoted" || return 1
    case " ${OCF_RESKEY_CRM_meta_notify_stop_uname:-} " in
        *" ${OCF_RESKEY_CRM_meta_on_node:-?} "*) ;;
        *) start ;;
    esac
}

case $1 in
    meta-data) meta_data ;;
    start) start ;;
    stop) stop ;;
    monitor) monitor ;;
    promote) start && : >"$rundir/promoted" && score --update 10 ;;
    demote) demote ;;
    notify | validate-all) ;;
    *) exit 3 ;;
esac
