# shellcheck shell=sh
# A sound promotable agent for a daemon. Each broken agent sources this, changes one thing and calls main.

pidfile=${OCF_RESKEY_pidfile:-}
program=${OCF_RESKEY_program:-/bin/sleep}
lifetime=${OCF_RESKEY_lifetime:-86400}
marker=${OCF_RESKEY_marker:-false}
action=${1:-}
# A sed script that is applied to the metadata.
edit=

parameter() {
    echo "<parameter name=\"$1\" $2><longdesc lang=\"en\">The $1</longdesc><shortdesc lang=\"en\">$1</shortdesc><content $3/></parameter>"
}

meta_data() {
    sed "$edit" <<XML
<?xml version="1.0"?>
<resource-agent name="subject" version="3.2">
<version>1.1</version>
<longdesc lang="en">A daemon with roles.</longdesc>
<shortdesc lang="en">Test subject</shortdesc>
<parameters>
$(parameter pidfile 'required="1" unique-group="pidfile"' 'type="string"')
$(parameter program '' 'type="string" default="/bin/sleep"')
$(parameter lifetime '' 'type="integer" default="86400"')
$(parameter marker 'reloadable="1"' 'type="boolean" default="false"')
$(parameter password '' 'type="string"')
</parameters>
<actions>
<action name="start" timeout="5s"/>
<action name="stop" timeout="5s"/>
<action name="monitor" timeout="5s" interval="10s" role="Promoted"/>
<action name="monitor" timeout="5s" interval="11s" role="Unpromoted"/>
<action name="monitor" timeout="5s" interval="60s" depth="10"/>
<action name="promote" timeout="5s"/>
<action name="demote" timeout="5s"/>
<action name="notify" timeout="5s"/>
<action name="reload-agent" timeout="5s"/>
<action name="migrate_to" timeout="5s"/>
<action name="migrate_from" timeout="5s"/>
<action name="validate-all" timeout="5s"/>
<action name="meta-data" timeout="5s"/>
</actions>
</resource-agent>
XML
}

fail() { echo "ocf-exit-reason:$2" >&2; exit "$1"; }
is_probe() { [ "$action" = monitor ] && [ "${OCF_RESKEY_CRM_meta_interval:-0}" = 0 ]; }
is_true() { case $1 in [Tt]rue | TRUE | yes | on | 1) ;; *) return 1 ;; esac; }
score() { crm_attribute --promotion "$@" 2>/dev/null || true; }

check_values() {
    [ -n "$pidfile" ] || fail 6 "pidfile is required"
    case $lifetime in *[!0-9]*) fail 6 "lifetime is not a number" ;; esac
}
check_host() { [ -x "$program" ] || fail 5 "$program is not installed"; }
validate() { check_values; [ "${OCF_CHECK_LEVEL:-10}" = 0 ] || check_host; }

identity() {
    read -r _ _ state _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ started _ <"/proc/$1/stat" || return 1
    case $state in Z | X) return 1 ;; *) echo "$started" ;; esac
} 2>/dev/null
running() { read -r pid since <"$pidfile" && [ -n "$since" ] && [ "$(identity "$pid")" = "$since" ]; } 2>/dev/null
promoted() { [ -e "$pidfile.promoted" ]; }
record() { echo "$1 $(identity "$1")" >"$pidfile"; }
prepare() { mkdir -p "${pidfile%/*}"; }
launch() { setsid "$program" "$lifetime" >/dev/null 2>&1 & record $!; }
mark() { if is_true "$marker"; then : >"$pidfile.marker"; else rm -f "$pidfile.marker"; fi; }
tidy() { [ -z "$pidfile" ] || rm -f "$pidfile" "$pidfile.promoted" "$pidfile.marker"; }
await_end() {
    tries=$1
    while running && [ $((tries -= 1)) -ge 0 ]; do sleep 0.05; done
    ! running
}
end_service() { kill "$pid"; await_end 10 || { kill -KILL "$pid"; await_end 60; }; }

sound_start() {
    validate
    running && return 0
    prepare && tidy && mark && launch && score --update 5
}

sound_stop() {
    if running; then end_service || return 1; fi
    tidy
    score --delete
}

sound_monitor() {
    running || return 7
    if promoted; then score --update 10; return 8; fi
    score --update 5
}

sound_promote() { running || return 7; : >"$pidfile.promoted"; score --update 10; }

sound_demote() {
    rm -f "$pidfile.promoted"
    case " ${OCF_RESKEY_CRM_meta_notify_stop_uname:-} " in *" ${OCF_RESKEY_CRM_meta_on_node:-?} "*) ;; *) sound_start ;; esac
}

start() { sound_start; }
stop() { sound_stop; }
monitor() { sound_monitor; }
promote() { sound_promote; }
demote() { sound_demote; }
notify() { :; }
reload() { mark; }
arrive() { sound_start; }
unknown() { return 3; }

main() {
    case $action in
        meta-data) meta_data ;;
        start | stop | monitor | promote | demote | notify) "$action" ;;
        validate-all) validate ;;
        reload-agent) reload ;;
        migrate_to) sound_stop ;;
        migrate_from) arrive ;;
        *) unknown ;;
    esac
}
