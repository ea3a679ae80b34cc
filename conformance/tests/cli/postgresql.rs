//! The PostgreSQL agent, with real servers. POSTGRESQL_BINDIR chooses another version.

use crate::support::*;

fn bindir() -> String {
    std::env::var("POSTGRESQL_BINDIR").unwrap_or("/usr/lib/postgresql/15/bin".into())
}

fn on_server(command: &str, more: &[&str]) -> Ran {
    let setup = format!("BINDIR={} {} {{dir}}/data", bindir(), repo("scenarios/postgresql/parts/first-node"));
    let setup = format!("[ ${{NODE:-n1}} != n1 ] || {setup}");
    ocfkit(
        &[
            &[
                command,
                &sdk_agent("postgresql"),
                "-o",
                &format!("bindir={}", bindir()),
                "-o",
                "pgdata={dir}/data",
                "--setup",
                &setup,
            ],
            more,
        ]
        .concat(),
    )
}

#[test]
fn it_conforms() {
    on_server("check", &["--deny", "should"]).exits(0);
}

#[test]
fn it_passes_the_standard_stories() {
    on_server("check", &["--cluster", "-o", "auto_clone=true"]).exits(0);
}

#[test]
fn no_acknowledged_row_is_lost_and_paf_can_be_replaced() {
    sdk_agent("postgresql");
    for name in ["power-loss-with-lag", "from-paf", "override", "out-of-connections"] {
        ocfkit(&["scenario", &repo(&format!("scenarios/postgresql/{name}.toml"))]).exits(0);
    }
}

#[test]
fn states_are_told_apart() {
    let monitor_after = |fault: &str| {
        on_server("run", &["--crash", fault, "start", "promote", "fault:crash", "monitor", "probe", "stop"])
            .says("stop -> 0")
    };
    let postmaster = "$(head -n 1 {dir}/data/postmaster.pid)";
    monitor_after(&format!("kill -STOP {postmaster}")).says("monitor -> 9").says("is hung");
    monitor_after("pkill -STOP postgres; pkill -KILL postgres").says("the server has crashed").says("probe -> 7");
    let crowd = format!(
        "for n in $(seq 100); do setsid {}/psql -h 127.0.0.1 -U postgres -c 'SELECT pg_sleep(100)' >/dev/null 2>&1 & done; until [ $(pgrep -fc 'postgres: postgres') -ge 100 ]; do sleep 0.1; done",
        bindir()
    );
    monitor_after(&crowd).says("monitor -> 191").says("no connections left");
}

#[test]
fn a_standby_that_refuses_the_agent_is_no_candidate() {
    let lock_out = format!(
        "echo 'local all all reject' >{{dir}}/data/pg_hba.conf; kill -HUP $(head -n 1 {{dir}}/data/postmaster.pid)
        while {}/psql -h 127.0.0.1 -U postgres -c ''; do sleep 0.1; done",
        bindir()
    );
    on_server("run", &["--crash", &lock_out, "start", "fault:crash", "monitor"])
        .says("monitor -> 190")
        .says("promotion score: -INFINITY");
}

#[test]
fn set_up_mistakes_are_named_with_their_fix() {
    let validate = |mistake: &str| on_server("run", &["--setup", mistake, "validate-all"]);
    validate("true").exits(0).never_says("WARNING");
    validate("echo 'wal_level = minimal' >>{dir}/data/postgresql.conf").exits(1).says("set wal_level = replica");
    validate("chmod 777 {dir}/data").exits(1).says("chmod 700");
    validate("rm -r {dir}/data").exits(1).says("auto_clone=true");
    validate("echo 'local all all trust' >{dir}/data/pg_hba.conf").exits(0).says("add a `host replication` line");
}

#[test]
fn an_interrupted_rewind_is_never_started() {
    on_server("run", &["--setup", "mkdir {dir}/data.kept; touch {dir}/data.kept/unfinished", "start", "probe"])
        .says("start -> 5")
        .says("was interrupted")
        .says("probe -> 7");
}

#[test]
fn a_stale_node_refuses_until_it_is_forced() {
    // These commands reach the stand-ins, which answer only once the first action has run.
    let record = "crm_attribute -n test-primary -v \"$(crm_attribute -n test-primary -Gq | sed 's/node=n1/node=n2/')\"";
    on_server("run", &["--crash", record, "start", "stop", "fault:crash", "start", "promote"])
        .exits(1)
        .says("promotion score: -INFINITY")
        .says("not promoted: waiting for the last primary n2");
    let forced = format!("{record}; crm_attribute -N n1 -l reboot -n test-force -v true");
    on_server("run", &["--crash", &forced, "start", "stop", "fault:crash", "start", "promote"])
        .exits(0)
        .says("an administrator forced it");
}
