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
      <longdesc lang="en">The directory for the role.</longdesc>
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

# A pid file can be lost and its pid can pass to a stranger, so the service carries a mark instead.
running() {
    found=$(grep -lszxF "DEMO=$rundir" /proc/[0-9]*/environ)
    pid=${found#/proc/} pid=${pid%%/*}
    [ -n "$pid" ]
}

score() {
    crm_attribute --promotion "$@" || true
}

start() {
    running && return 0
    mkdir -p "$rundir" && rm -f "$rundir/promoted" || return 1
    DEMO=$rundir setsid sleep 86400 >/dev/null 2>&1 &
    until running; do sleep 0.01; done
    score --update 5
}

stop() {
    while running; do kill -KILL "$pid" && sleep 0.01; done
    rm -f "$rundir/promoted" && score --delete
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
