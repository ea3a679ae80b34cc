//! The PostgreSQL agent, with real servers. POSTGRESQL_BINDIR chooses another version.

use crate::support::*;

fn bindir() -> String {
    std::env::var("POSTGRESQL_BINDIR").unwrap_or_else(|_| debians_postgresql())
}

/// Runs a command of ocfkit on the agent, with a new database on the first node.
fn on_server(command: &str, more: &[&str]) -> CommandOutput {
    let setup = format!(
        "BINDIR={} {} {{dir}}/data",
        bindir(),
        repo("scenarios/postgresql/parts/first-node")
    );
    let setup = format!("[ $NODE != n1 ] || {setup}");
    let agent = sdk_agent("postgresql");
    let bindir = format!("bindir={}", bindir());
    let mut args = vec![
        command,
        &agent,
        "-o",
        &bindir,
        "-o",
        "pgdata={dir}/data",
        "--setup",
        &setup,
    ];
    args.extend(more);
    ocfkit(&args)
}

#[test]
fn it_conforms() {
    let write = "psql -h localhost -U postgres -c \"CREATE TABLE IF NOT EXISTS numbers (n int); INSERT INTO numbers VALUES ($VALUE)\"";
    let read = "psql -h localhost -U postgres -c 'TABLE numbers'";
    let mut options = vec!["--deny", "should", "--write", write, "--read", read];
    options.extend(quick_unless_soaking());
    on_server("check", &options).exits(0);
}

#[test]
fn it_passes_the_standard_stories() {
    on_server("check", &["--cluster", "-o", "auto_clone=true"]).exits(0);
}

/// They name Debian's server, whatever POSTGRESQL_BINDIR says.
mod scenarios {
    use super::*;

    fn play(names: &[&str]) {
        sdk_agent("postgresql");
        for name in names {
            ocfkit(&[
                "scenario",
                &repo(&format!("scenarios/postgresql/{name}.toml")),
            ])
            .exits(0);
        }
    }

    #[test]
    fn no_acknowledged_row_is_lost_and_paf_can_be_replaced() {
        play(&["power-loss-with-lag", "from-paf"]);
    }

    #[test]
    fn no_acknowledged_row_is_lost_to_the_operator_or_to_lifted_sync() {
        play(&["operator", "sync-lifted-by-hand"]);
    }

    #[test]
    fn the_guide_works_as_written_and_its_defaults_are_safe() {
        play(&["from-empty-nodes", "default-mode"]);
    }

    #[test]
    fn the_archive_and_a_crashed_servers_commits_are_kept() {
        play(&["archive-outage", "async-crash-and-ban"]);
    }

    #[test]
    fn a_typo_does_not_prevent_a_failover() {
        play(&["typo-on-a-standby"]);
    }

    #[test]
    #[ignore = "too long for CI; scripts/soak scenarios plays these"]
    fn no_row_is_lost_in_rarer_mishaps() {
        play(&[
            "override",
            "out-of-connections",
            "pitr-self-promotion",
            "fallback",
            "unlogged-tables",
        ]);
    }

    #[test]
    #[ignore = "too long for CI; scripts/soak scenarios plays these"]
    fn the_defaults_are_safe_in_unusual_set_ups() {
        play(&[
            "without-fencing",
            "role-opts-out",
            "slots-of-other-tools",
            "volume-not-mounted",
        ]);
    }

    #[test]
    #[ignore = "too long for CI; scripts/soak scenarios plays these"]
    fn a_full_or_read_only_volume_prevents_neither_a_failover_nor_a_start() {
        play(&["full-volume", "full-log-volume", "read-only-volume"]);
    }
}

#[test]
fn an_impossible_policy_is_refused() {
    let sync = |more: &str, action: &str| {
        on_server("run", &["-o", "replication=sync", "-o", more, action]).exits(1)
    };
    sync("sync_standbys=2", "start")
        .says("start -> 5")
        .says("sync_standbys=2 is impossible with 1 standby");
    sync("sync_standbys=0", "validate-all").says("sync_standbys");
    sync("never_promote=n1,n2", "start").says("never_promote leaves no node to promote");
    sync("never_sync=nowhere", "validate-all")
        .says("nowhere in never_sync or never_promote is no node");
    on_server(
        "run",
        &[
            "-o",
            "replication=async",
            "-o",
            "sync_fallback=true",
            "start",
        ],
    )
    .exits(1)
    .says("sync_fallback needs replication=sync");
    on_server("run", &["-o", "never_promote=n1", "start", "promote"])
        .says("promotion score: -INFINITY")
        .says("not promoted: this node is in never_promote");
}

#[test]
fn no_setting_ends_recovery() {
    // Each target would be reached at once.
    let settings = [
        "echo \"recovery_target = 'immediate'\" >>postgresql.auto.conf",
        "mkdir more; echo \"include_dir 'more'\" >>postgresql.conf; printf \"\\r\\nRecovery_Target_LSN '0/1' # old\\r\\n\" >more/a.conf",
        "echo \"recovery_target_lsn = '0/1'\" >>postgresql.conf; touch recovery.signal standby.signal",
        "echo 'hot_standby = off' >>postgresql.auto.conf; touch recovery.signal promote",
    ];
    let settings = settings.map(|setting| {
        format!(
            "cd {{dir}}/data; echo 'recovery_target_action = promote' >>postgresql.conf; {setting}"
        )
    });
    for setting in &settings {
        let actions = ["validate-all", "start", "monitor", "promote", "monitor"];
        on_server(
            "run",
            &[
                &["-o", "replication=async", "--setup", setting],
                &actions[..],
            ]
            .concat(),
        )
        .exits(0)
        .says("monitor -> 0")
        .says("monitor -> 8");
    }
}

#[test]
fn a_probe_changes_nothing() {
    let psql = format!("{}/psql -h 127.0.0.1 -U postgres -Atc", bindir());
    let state = format!(
        "{psql} 'SELECT pg_is_wal_replay_paused(), pg_conf_load_time()'; cat {{dir}}/data/*.conf"
    );
    // The first fault makes a standby that any upkeep would change, and the second compares.
    let fault = format!(
        "if [ ! -e {{dir}}/before ]; then
            {psql} \"ALTER SYSTEM SET primary_conninfo = 'host=127.0.0.1 port=1'\" -c 'SELECT pg_reload_conf(), pg_wal_replay_pause()'
            until [ -n \"$({psql} 'SHOW primary_conninfo')\" ]; do sleep 0.1; done
            rm -r /run/resource-agents/*; ({state}) >{{dir}}/before
        elif [ \"$({state})\" != \"$(cat {{dir}}/before)\" ]; then pkill -KILL postgres; fi"
    );
    let after = |action: &str| {
        on_server(
            "run",
            &[
                "--crash",
                &fault,
                "start",
                "fault:crash",
                action,
                "fault:crash",
                "promote",
            ],
        )
    };
    after("probe").says("probe -> 0").says("promote -> 0");
    after("monitor").says("promote -> 1");
}

#[test]
fn a_failed_start_gives_the_servers_own_error() {
    let start = |mistake: &str| {
        on_server(
            "run",
            &["--setup", &format!("cd {{dir}}/data; {mistake}"), "start"],
        )
        .says("start -> 1")
    };
    start("echo 'work_mem = lots' >>postgresql.conf")
        .says("did not start: invalid value for parameter \"work_mem\"");
    start("echo 'local all all guess' >>pg_hba.conf")
        .says("did not start: invalid authentication method");
    start("echo 'logging_collector = on' >>postgresql.conf; echo garbled >pg_logical/replorigin_checkpoint")
        .says("did not start: replication checkpoint has wrong magic");
    start("rm pg_wal/0*").says("did not start: pg_wal lacks its last checkpoint");
}

#[test]
fn states_are_told_apart() {
    let monitor_after = |fault: &str| {
        on_server(
            "run",
            &[
                "--crash",
                fault,
                "start",
                "promote",
                "fault:crash",
                "monitor",
                "probe",
                "stop",
            ],
        )
        .says("stop -> 0")
    };
    let postmaster = "$(head -n 1 {dir}/data/postmaster.pid)";
    monitor_after(&format!("kill -STOP {postmaster}"))
        .says("monitor -> 9")
        .says("is hung");
    monitor_after("pkill -STOP postgres; pkill -KILL postgres")
        .says("the server has crashed")
        .says("probe -> 7");
    let crowd = format!(
        "for n in $(seq 100); do setsid {}/psql -h 127.0.0.1 -U postgres -c 'SELECT pg_sleep(100)' >/dev/null 2>&1 & done; until [ $(pgrep -fc 'postgres: postgres') -ge 100 ]; do sleep 0.1; done",
        bindir()
    );
    monitor_after(&crowd)
        .says("monitor -> 191")
        .says("no connections left");
}

#[test]
fn a_standby_that_refuses_the_agent_is_no_candidate() {
    let lock_out = format!(
        "echo 'local all all reject' >{{dir}}/data/pg_hba.conf; kill -HUP $(head -n 1 {{dir}}/data/postmaster.pid)
        while {}/psql -h 127.0.0.1 -U postgres -c ''; do sleep 0.1; done",
        bindir()
    );
    on_server(
        "run",
        &["--crash", &lock_out, "start", "fault:crash", "monitor"],
    )
    .says("monitor -> 190")
    .says("promotion score: -INFINITY");
}

#[test]
fn set_up_mistakes_are_named_with_their_fix() {
    let validate = |mistake: &str| on_server("run", &["--setup", mistake, "validate-all"]);
    validate("true").exits(0).never_says("WARNING");
    validate("echo 'wal_level = minimal' >>{dir}/data/postgresql.conf")
        .exits(1)
        .says("set wal_level = replica");
    validate(
        "cd {dir}/data; echo 'include more' >>postgresql.conf; printf '\\nFSYNC=Off\\r\\n' >more",
    )
    .exits(1)
    .says("set fsync = on")
    .says("data/more:2");
    validate("cd {dir}/data; echo 'include postgresql.conf' >>postgresql.conf")
        .exits(1)
        .says("more than 10 levels");
    validate("cd {dir}/data; echo 'recovery_target_name = x' >>postgresql.auto.conf; touch recovery.signal")
        .exits(1)
        .says("a restore to recovery_target_name is unfinished");
    on_server(
        "run",
        &["-o", "start_opts=--recovery-target=immediate", "start"],
    )
    .says("start -> 5")
    .says("remove recovery_target from start_opts");
    validate("chmod 777 {dir}/data").exits(1).says("chmod 700");
    validate("rm -r {dir}/data")
        .exits(1)
        .says("auto_clone=true");
    validate("echo 'local all all trust' >{dir}/data/pg_hba.conf")
        .exits(0)
        .says("add a `host replication` line");
}

#[test]
fn an_interrupted_rewind_is_never_started() {
    on_server(
        "run",
        &[
            "--setup",
            "mkdir {dir}/data.kept; touch {dir}/data.kept/unfinished",
            "start",
            "probe",
        ],
    )
    .says("start -> 5")
    .says("was interrupted")
    .says("probe -> 7");
}

#[test]
fn a_crash_is_told_from_a_snapshot_that_was_put_back() {
    let psql = format!("{}/psql -h 127.0.0.1 -U postgres -c", bindir());
    let snapshot = "sh:pkill -STOP postgres; cp -a {dir}/data {dir}/snapshot; pkill -CONT postgres";
    let restart_after = |write: &str, fault: &str| {
        let write = format!("sh:{psql} '{write}'");
        let fault = format!("sh:pkill -KILL postgres; {fault}");
        let before = ["start", "promote", snapshot, &write, "monitor", &fault];
        on_server(
            "run",
            &[&before[..], &["stop", "start", "promote"]].concat(),
        )
    };
    let rows = "CREATE TABLE later AS SELECT generate_series(1, 1000)";
    restart_after(rows, "true")
        .never_says("not promoted")
        .exits(0);
    restart_after("SELECT pg_switch_wal()", "true")
        .never_says("not promoted")
        .exits(0);
    restart_after(rows, "rm -r {dir}/data; mv {dir}/snapshot {dir}/data").says("not promoted");
}

#[test]
fn a_stale_node_refuses_until_it_is_forced() {
    // These commands reach the stand-ins, which answer only once the first action has run.
    let record = "crm_attribute -n test-primary -v \"$(crm_attribute -n test-primary -Gq | sed 's/node=n1/node=n2/')\"";
    on_server(
        "run",
        &[
            "--crash",
            record,
            "start",
            "stop",
            "fault:crash",
            "start",
            "promote",
        ],
    )
    .exits(1)
    .says("promotion score: -INFINITY")
    .says("not promoted: waiting for the last primary n2");
    let forced = format!("{record}; crm_attribute -N n1 -l reboot -n test-force -v true");
    on_server(
        "run",
        &[
            "--crash",
            &forced,
            "start",
            "stop",
            "fault:crash",
            "start",
            "promote",
        ],
    )
    .exits(0)
    .says("an administrator forced it");
}

#[test]
#[ignore = "needs PostgreSQL 14 in POSTGRESQL_BINDIR, which scripts/soak versions provides"]
fn a_directory_for_statistics_that_a_reboot_removed_is_made_anew() {
    let setting = "echo \"stats_temp_directory = '/run/postgresql/14-main.pg_stat_tmp'\" >>{dir}/data/postgresql.conf";
    on_server("run", &["--setup", setting, "start", "promote"])
        .exits(0)
        .says("promote -> 0");
}
