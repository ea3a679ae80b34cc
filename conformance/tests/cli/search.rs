//! The search, and the disturbances and rules that need more than the base agent.

use serde_json::Value;

use crate::support::*;

const INVARIANTS: &str = "*-means-*,harm*,local-fault-*,remote-*";
const STATE: [&str; 2] = ["-o", "state={dir}/state"];

/// A resource that is a file. Each test changes one function.
const FLAG: &str = r#"
    required=state state=$OCF_RESKEY_state
    monitor() { [ -e "$state" ] || return 7; }
    start() { : >"$state" || fail 1 "cannot write $state"; }
    stop() { rm -f "$state" || fail 1 "cannot remove $state"; }"#;

fn write_agent(scratch: &Scratch, body: &str) -> String {
    let library = test_agent("plain.sh");
    scratch.agent("subject", &format!(". {library}\n{body}\nmain"))
}

fn check(body: &str, rules: &str, options: &[&str]) -> Value {
    let scratch = Scratch::new();
    let agent = write_agent(&scratch, body);
    subject(&[&["check", &agent, "--only", rules], options].concat())
}

/// The ids of the failures that are no advice.
fn failing_ids(subject: &Value) -> Vec<&str> {
    assert!(subject["obstacle"].is_null(), "{subject}");
    let results = subject["results"].as_array().unwrap().iter();
    let failures =
        results.filter(|result| result["outcome"] == "fail" && result["level"] != "advice");
    failures
        .map(|failure| failure["id"].as_str().unwrap())
        .collect()
}

fn tried(subject: &Value) -> Vec<&str> {
    let names = subject["disturbances"].as_array().unwrap();
    names.iter().map(|name| name.as_str().unwrap()).collect()
}

#[test]
fn the_agent_that_the_others_change_is_sound() {
    assert_eq!(failing_ids(&check(FLAG, INVARIANTS, &STATE)), [""; 0]);
}

#[test]
fn a_value_that_only_the_script_names_is_tried() {
    let body = format!(
        r#"{FLAG}
        optional=mode=plain
        mode=${{OCF_RESKEY_mode:-plain}}
        stop() {{
            case $mode in lazy) return 0 ;; esac
            rm -f "$state"
        }}"#
    );
    let subject = check(&body, INVARIANTS, &STATE);
    assert_eq!(failing_ids(&subject), ["stopped-means-gone:mode:lazy:stop"]);
}

#[test]
fn a_parameter_that_only_another_brings_into_play_is_combined_with_it() {
    let body = format!(
        r#"{FLAG}
        optional='archive=false keep=false'
        stop() {{
            if [ "$OCF_RESKEY_archive" = true ]; then
                [ "$OCF_RESKEY_keep" != true ] || return 0
            fi
            rm -f "$state"
        }}"#
    );
    let subject = check(&body, INVARIANTS, &STATE);
    assert_eq!(
        failing_ids(&subject),
        ["stopped-means-gone:archive:true+keep:true:stop"]
    );
}

#[test]
fn a_value_may_make_start_wait_as_long_as_an_ipv6_address_does() {
    let body = format!(
        r#"{FLAG}
        optional=careful=false
        start() {{
            [ "$OCF_RESKEY_careful" != true ] || sleep 4
            : >"$state"
        }}
        stop() {{ [ "$OCF_RESKEY_careful" = true ] || rm -f "$state"; }}"#
    );
    let subject = check(&body, "stopped-means-gone", &STATE);
    assert!(
        failing_ids(&subject).contains(&"stopped-means-gone:careful:true:stop"),
        "{subject}"
    );
}

#[test]
fn an_option_that_reaches_nothing_new_is_not_built_on() {
    let subject = check(&format!("{FLAG}\noptional=idle=false"), INVARIANTS, &STATE);
    assert!(tried(&subject).contains(&"idle:true"), "{subject}");
    assert!(
        !tried(&subject)
            .iter()
            .any(|name| name.starts_with("idle:true+")),
        "{subject}"
    );
}

#[test]
fn a_combination_is_found_again_by_its_id_and_by_its_command() {
    let agent = test_agent("broken/stopped-means-gone.combined");
    let id = "stopped-means-gone:marker:true+pkill -KILL -s:fail-in-stop:stop";
    let subject = subject(
        &[
            &["check", &agent, "--only", "stopped-means-gone"],
            &PIDFILE[..],
        ]
        .concat(),
    );
    assert!(failing_ids(&subject).contains(&id), "{subject}");
    let command = result(&subject, "stopped-means-gone")["repeat"]
        .as_str()
        .unwrap();
    shell(".".as_ref(), &command.replacen("ocfkit", "$OCFKIT", 1))
        .says("stop -> 0")
        .says("/bin/sleep 86400");

    let scratch = Scratch::new();
    let suite = format!(
        "version = 1\n[[agent]]\nagent = {agent:?}\nparameters = {{ pidfile = '{{dir}}/pid' }}\n\
         [[agent.test]]\nname = 'again'\nsteps = [{{ rule = {id:?} }}]"
    );
    scratch.file("ocfkit.toml", &suite);
    shell(scratch.dir(), "$OCFKIT check --test again")
        .exits(1)
        .says("`pkill -KILL -s` fails");
}

#[test]
fn any_agent_is_tried_as_a_clone() {
    let body = format!(
        r#"{FLAG}; stop() {{ [ -n "$OCF_RESKEY_CRM_meta_clone_max" ] || rm -f "$state"; }}"#
    );
    let subject = check(&body, INVARIANTS, &STATE);
    assert_eq!(
        failing_ids(&subject),
        ["stopped-means-gone:clone:anonymous:stop"]
    );
}

/// A server that gives up its work at the first thing that a client says, if `$brittle` is set.
const SERVER: &str = r#"
    required=state state=$OCF_RESKEY_state
    meta_data() { echo '<resource-agent name="subject"><version>1.1</version><parameters>'; parameter state 1
        echo '</parameters><actions><action name="start" timeout="30s"/><action name="stop" timeout="30s"/>
            <action name="monitor" timeout="30s" interval="10s"/><action name="meta-data" timeout="5s"/></actions></resource-agent>'; }
    pids() { grep -lszxF "SERVER=$state" /proc/[0-9]*/environ | cut -d/ -f3; }
    listens() { grep -q ':1E61 00000000:0000 0A' /proc/net/tcp; }
    monitor() { [ -n "$(pids)" ] || return 7; listens; }
    launch() {
        SERVER=$state setsid python3 -ISc 'import socket, sys
server = socket.create_server(("127.0.0.1", 7777))
while not (server.accept()[0].recv(1) and sys.argv[1]): pass' "$brittle" >/dev/null 2>&1 &
    }
    start() { listens && return 1; launch; until listens; do kill -0 $! || return 1; sleep 0.1; done; }
    stop() { while pid=$(pids) && [ -n "$pid" ]; do kill -KILL $pid; sleep 0.1; done; }"#;

#[test]
fn a_service_may_be_slow_and_have_clients() {
    let patient = check(SERVER, "harm*", &STATE);
    assert_eq!(failing_ids(&patient), [""; 0]);
    assert!(tried(&patient).contains(&"python3:slow"), "{patient}");

    let hasty = format!(
        "{SERVER}; start() {{ launch; for _ in 1 2 3 4 5; do listens && return; sleep 1; done; return 1; }}"
    );
    assert_eq!(
        failing_ids(&check(&hasty, "harmless-changes", &STATE)),
        ["harmless-changes:python3:slow:start"]
    );

    let brittle = check(
        &format!("{SERVER}; brittle=yes"),
        "harmless-changes",
        &STATE,
    );
    assert_eq!(
        failing_ids(&brittle),
        ["harmless-changes:port:7777:traffic:monitor"]
    );
}

#[test]
fn a_route_in_another_table_is_not_the_resource() {
    let agent = |table: &str| {
        format!(
            r#"required=network network=$OCF_RESKEY_network
            monitor() {{ ip route show table {table} "$network" | grep -q . || return 7; }}
            start() {{ ip route replace "$network" dev lo; }}
            stop() {{ ! monitor || ip route del "$network" dev lo; }}"#
        )
    };
    let finds_twin = |table: &str| {
        let subject = check(
            &agent(table),
            "harmless-changes",
            &["-o", "network=198.51.100.0/24"],
        );
        failing_ids(&subject).contains(&"harmless-changes:twin:route-table:probe")
    };
    assert!(finds_twin("all"));
    assert!(!finds_twin("main"));
}

#[test]
fn a_parameter_that_two_resources_can_share_must_not_be_unique() {
    let check_with = |unique: &str| {
        let scratch = Scratch::new();
        let agent = scratch.variant(&format!(r#"edit='s/name="lifetime"/& {unique}/'"#));
        let options = ["-o", "lifetime=600", "--only", "unique-only-if-needed"];
        subject(&[&["check", &agent], &PIDFILE[..], &options].concat())
    };
    assert_eq!(
        failing_ids(&check_with(r#"unique="1""#)),
        ["unique-only-if-needed:lifetime"]
    );
    assert_eq!(
        failing_ids(&check_with(r#"unique-group="pidfile""#)),
        [""; 0]
    );
}

#[test]
fn a_unique_mark_that_is_taken_away_counts_as_fixed() {
    let scratch = Scratch::new();
    let baseline = scratch.path("baseline.json");
    let options = ["-o", "lifetime=600", "--only", "unique-only-if-needed"];
    let agent = scratch.variant(r#"edit='s/name="lifetime"/& unique="1"/'"#);
    ocfkit(
        &[
            &["check", &agent, "--report", &baseline],
            &PIDFILE[..],
            &options,
        ]
        .concat(),
    );

    let agent = scratch.variant(r#"edit='s/unique="1"//'"#);
    let later = subject(
        &[
            &["check", &agent, "--baseline", &baseline],
            &PIDFILE[..],
            &options,
        ]
        .concat(),
    );
    assert_eq!(
        later["fixed"][0]["id"], "unique-only-if-needed:lifetime",
        "{later}"
    );
}

#[test]
fn what_only_a_disturbance_asks_of_a_stand_in_leaves_no_rule_unjudged() {
    let body = format!(
        r#"{FLAG}
        optional=tidy=false
        stop() {{
            [ "$OCF_RESKEY_tidy" != true ] || crm_resource --cleanup || return 1
            rm -f "$state"
        }}"#
    );
    let subject = check(&body, &format!("{INVARIANTS},known-exit-codes"), &STATE);
    assert_eq!(subject["verdict"], "conformant", "{subject}");
    assert!(
        subject["notes"]
            .to_string()
            .contains("cannot bring about tidy:true"),
        "{subject}"
    );
}

#[test]
fn one_failing_command_is_one_cause_in_all_actions() {
    let body = r#"required=network network=$OCF_RESKEY_network
        is_there() { ip route show "$network" | grep -q .; }
        monitor() { is_there || exit 7; }
        start() { ip route replace "$network" dev lo; }
        stop() {
            is_there || exit 0
            ip route del "$network" dev lo
        }"#;
    let subject = check(
        body,
        "stopped-means-gone",
        &["-o", "network=198.51.100.0/24"],
    );
    let results = subject["results"].as_array().unwrap();
    let id = "stopped-means-gone:ip route show:fail-in-monitor:probe";
    let probe = results.iter().find(|result| result["id"] == id).unwrap();
    assert_eq!(
        probe["like"],
        "stopped-means-gone:ip route show:fail-in-stop:stop"
    );
}

#[test]
fn a_service_of_the_set_up_may_write_below_its_working_directory() {
    let is_blamed_with = |owner: &str| {
        let setup = format!(
            "mkdir -p {{dir}}/db/global; echo old >{{dir}}/db/global/control; chown {owner} {{dir}}/db; cd {{dir}}/db
            sleep 600 >/dev/null 2>&1 &"
        );
        let body = format!(
            r#"{FLAG}; start() {{ echo new >"${{state%/*}}/db/global/control"; : >"$state"; }}"#
        );
        let subject = check(
            &body,
            "harms-nothing-else",
            &[&STATE[..], &["--setup", &setup]].concat(),
        );
        failing_ids(&subject).contains(&"harms-nothing-else:file")
    };
    assert!(!is_blamed_with("nobody"));
    assert!(is_blamed_with("root"));
}

#[test]
fn a_deep_monitor_must_not_leak_either() {
    let scratch = Scratch::new();
    let agent = scratch.variant(
        r#"edit='s/<actions>/&<action name="monitor" timeout="20s" interval="77s" depth="10"\/>/'
        monitor() { [ "${OCF_CHECK_LEVEL:-0}" = 0 ] || mktemp >/dev/null; sound_monitor; }"#,
    );
    let subject = subject(
        &[
            &["check", &agent, "--only", "monitor-leaks-nothing"],
            &PIDFILE[..],
        ]
        .concat(),
    );
    assert_eq!(
        failing_ids(&subject),
        [
            "monitor-leaks-nothing:running",
            "monitor-leaks-nothing:promoted"
        ]
    );
}

#[test]
fn a_request_that_fails_is_made_again() {
    let check_with = |monitor: &str| {
        let scratch = Scratch::new();
        let ask = "ask() { curl -sf http://192.0.2.1/health >/dev/null; }";
        let agent = write_agent(
            &scratch,
            &format!(r#"{FLAG}; {ask}; monitor() {{ [ -e "$state" ] || return 7; {monitor}; }}"#),
        );
        let suite = format!(
            "version = 1\n[[agent]]\nagent = {agent:?}\nparameters = {{ state = '{{dir}}/state' }}\n\
             [[agent.mock]]\nurl = 'http://192.0.2.1/health'\nbody = 'ok'"
        );
        subject(&[
            "check",
            "--suite",
            &scratch.file("ocfkit.toml", &suite),
            "--only",
            "remote-faults-pass",
        ])
    };
    let id = ["remote-faults-pass:192.0.2.1:fail-in-monitor:monitor"];
    assert_eq!(failing_ids(&check_with("ask || return 1")), id);
    assert_eq!(failing_ids(&check_with("ask || ask || return 5")), id);
    assert_eq!(failing_ids(&check_with("ask || ask || return 1")), [""; 0]);
}

#[test]
fn the_witness_goes_on_where_monitor_never_agrees() {
    let scratch = Scratch::new();
    let agent = scratch
        .variant("monitor() { running || return 7; return 1; }; stop() { rm -f \"$pidfile\"; }");
    let rules = [
        "--only",
        "start-when-stopped,stopped-means-gone,stop-with-bad-parameters",
    ];
    let subject = subject(&[&["check", &agent], &PIDFILE[..], &rules].concat());
    assert!(
        failing_ids(&subject).contains(&"stopped-means-gone:stop"),
        "{subject}"
    );
    assert_eq!(
        result(&subject, "stop-with-bad-parameters")["outcome"],
        "pass"
    );
}

#[test]
fn a_serves_command_that_never_succeeds_fails_one_rule_and_blocks_no_other() {
    let agent = test_agent("sound/shell");
    let subject = subject(
        &[
            &["check", &agent, "--quick", "--serves", "false"],
            &PIDFILE[..],
        ]
        .concat(),
    );
    assert_eq!(failing_ids(&subject), ["start-when-stopped"]);
    assert_eq!(result(&subject, "stop-when-promoted")["outcome"], "pass");
}

#[test]
fn a_monitor_is_not_blamed_for_a_service_that_ends_after_it_has_looked() {
    let body = r#"
        required=state state=$OCF_RESKEY_state optional=brief=false
        running() { [ -s "$state" ] && pgrep -F "$state" -r R,S,D >/dev/null; }
        start() { running || { setsid sleep 1000 >/dev/null 2>&1 & echo $! >"$state"; }; }
        stop() { while running; do pkill -F "$state"; done; rm -f "$state"; }
        monitor() {
            running || return 7
            [ "$OCF_RESKEY_brief" != true ] || stop
        }"#;
    let subject = check(body, "started-means-there", &STATE);
    assert!(tried(&subject).contains(&"brief:true"), "{subject}");
    let blamed = failing_ids(&subject);
    assert!(!blamed.iter().any(|id| id.contains("brief")), "{blamed:?}");
}

#[test]
fn a_list_of_arguments_may_be_split_at_its_spaces() {
    let outcome_with = |name: &str| {
        let body = format!(
            r#"{FLAG}
            optional={name}
            start() {{ touch $OCF_RESKEY_{name} && : >"$state"; }}"#
        );
        let value = format!("{name}={{dir}}/job");
        let options = [&STATE[..], &["-o", &value]].concat();
        let subject = check(&body, "awkward-path", &options);
        result(&subject, "awkward-path")["outcome"].clone()
    };
    assert_eq!(outcome_with("job"), "fail");
    assert_eq!(outcome_with("job_args"), "pass");
}

fn run_steps(start: &str, steps: &[&str]) -> CommandOutput {
    let scratch = Scratch::new();
    let agent = write_agent(&scratch, &format!("{FLAG}; start() {{ {start}; }}"));
    ocfkit(&[&["run", &agent], &STATE[..], steps].concat())
}

#[test]
fn a_denied_command_fails_in_its_own_words_and_a_lookup_still_works() {
    let start = "ip link show lo && ip address add 192.0.2.1 dev lo";
    run_steps(start, &["deny:ip", "start"])
        .says("LOOPBACK")
        .says("Operation not permitted")
        .says("start -> 2");
}

#[test]
fn of_a_program_with_many_names_only_the_named_one_fails() {
    run_steps("iptables-save", &["fail:iptables", "start"]).says("start -> 0");
    run_steps("iptables -L", &["fail:iptables", "start"]).says("start -> 70");
}
