//! Failovers, passwords, and servers that answer badly.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use ocf_sdk::testing::{Cluster, Harness};
use ocf_sdk::{Replicated, Result, Scope, Score, State};
use redis::Commands;

use super::support::{
    A, B, C, NODES, PASSWORD, Trio, connect, free_port, harness, save, send_command, write_config,
};
use crate::agent::definition;

#[test]
fn a_primary_that_comes_back_empty_copies_its_successor() -> Result {
    let mut trio = Trio::start("save \"\"\n")?;
    trio.kill(A);
    trio.wait_for_values(&[1], &NODES)?;
    assert_ne!(trio.cluster.promoted(), Some(A));
    Ok(())
}

#[test]
fn the_furthest_replica_is_promoted() -> Result {
    let mut trio = Trio::start("")?;
    trio.cut_off(B)?;
    trio.add(2)?;
    let waited: u32 = redis::cmd("WAIT")
        .arg(1)
        .arg(0)
        .query(&mut connect(trio.cluster.node(A))?)?;
    trio.cluster.power_off(A)?;
    trio.wait_for_values(&[1, 2], &[B, C])?;
    assert_eq!((waited, trio.cluster.promoted()), (1, Some(C)));
    assert!(
        !trio
            .cluster
            .take_calls()
            .iter()
            .any(|call| call.contains("failed"))
    );
    Ok(())
}

#[test]
fn a_stale_server_waits_however_it_keeps_its_data() -> Result {
    for settings in ["", "appendonly yes\nsave \"\"\n"] {
        let mut trio = Trio::start(settings)?;
        for (node, value) in [(C, 2), (B, 3)] {
            trio.set_standby(node, true)?;
            trio.add(value)?;
        }
        trio.set_standby(A, true)?;
        for node in [C, B] {
            trio.set_standby(node, false)?;
            assert_eq!(trio.cluster.promoted(), None, "{settings}");
        }
        trio.cluster.standby(A, false)?;
        trio.wait_for_values(&[1, 2, 3], &NODES)?;
    }
    Ok(())
}

#[test]
fn a_server_that_writes_its_first_journal_is_not_killed() -> Result {
    let redis = harness(A, free_port(), "rdb-key-save-delay 10000\nsave \"\"\n")
        .timeout(Duration::from_secs(20));
    redis.run("start")?;
    redis.run("promote")?;
    send_command(&redis, &["DEBUG", "POPULATE", "100"])?;
    send_command(&redis, &["CONFIG", "SET", "appendonly", "yes"])?;
    redis.run("stop")?;
    assert!(!redis.log().contains("is killed"), "{}", redis.log());
    Ok(())
}

#[test]
fn what_a_lone_primary_wrote_survives_its_restart() -> Result {
    let mut trio = Trio::start("")?;
    trio.set_standby(B, true)?;
    trio.set_standby(C, true)?;
    for value in [2, 3] {
        trio.add(value)?;
        trio.set_standby(A, true)?;
        trio.set_standby(A, false)?;
    }
    trio.cluster.standby(B, false)?;
    trio.cluster.standby(C, false)?;
    trio.wait_for_values(&[1, 2, 3], &NODES)
}

#[test]
fn passwords_and_acl_users_work_and_stay_hidden() -> Result {
    let required =
        crate::config::format_directive("RequirePass", &[PASSWORD]).replace('\n', "\r\n");
    let rights =
        "+info +ping +replicaof +psync +sync +replconf +script|kill +function|kill +shutdown";
    let users = format!("{required}user agent on >other-secret {rights}\n");
    let trios = [
        Trio::start(&required)?,
        Trio::start_with("", |harness| harness.parameter("password", PASSWORD))?,
        Trio::start_with(&users, |harness| {
            harness
                .parameter("username", "agent")
                .parameter("password", "other-secret")
        })?,
    ];
    for mut trio in trios {
        trio.check_switchover()?;
        let node = trio.cluster.node(A);
        let mut stranger = redis::Client::open(redis::ConnectionAddr::Unix(
            node.dir().join("sock/redis.sock"),
        ))?;
        assert!(stranger.scard::<_, u32>("numbers").is_err());
        let read = |path: &Path| std::fs::read_to_string(path).unwrap();
        let pid = read(&node.dir().join("sock/server.pid"));
        let line = read(format!("/proc/{}/cmdline", pid.trim()).as_ref());
        let seen = node.log() + &read(&node.dir().join("data/server.log")) + &line;
        assert!(
            !seen.contains("hidden") && !seen.contains("other-secret"),
            "{seen}"
        );
    }
    Ok(())
}

#[test]
fn a_wrong_password_fails_a_start_and_only_degrades_a_running_server() -> Result {
    let redis = harness(A, free_port(), "requirepass one\n").parameter("password", "two");
    assert!(
        redis
            .run("start")
            .unwrap_err()
            .to_string()
            .contains("refuses the agent")
    );
    assert!(
        matches!(redis.monitor()?, State::Degraded(reason) if reason.contains("refuses the agent"))
    );
    redis.run("stop")
}

#[test]
fn a_failed_start_quotes_no_password_and_opens_no_configured_log() {
    let error = harness(A, free_port(), "user x on >SECRET +nosuch|x y\n")
        .run("start")
        .unwrap_err()
        .to_string();
    assert!(!error.contains("SECRET"), "{error}");
    let redis = harness(A, free_port(), "logfile new/log\n");
    assert!(
        redis
            .run("start")
            .unwrap_err()
            .to_string()
            .ends_with("see new/log")
    );
    assert!(!redis.dir().join("data/new").exists());
}

#[test]
fn a_primary_that_cannot_be_demoted_is_followed_until_it_stops() -> Result {
    let mut trio = Trio::start("")?;
    let mut client = connect(trio.cluster.node(A))?;
    redis::cmd("CONFIG")
        .arg(&["SET", "maxclients", "1"])
        .exec(&mut client)?;
    let writer = std::thread::spawn(move || {
        (2..)
            .take_while(|value| client.sadd::<_, _, ()>("numbers", value).is_ok())
            .last()
    });
    trio.set_standby(A, true)?;
    assert!(trio.cluster.take_calls().concat().contains("demote failed"));
    let last: u32 = writer.join().unwrap().unwrap();
    assert!(
        connect(trio.cluster.node(trio.cluster.promoted().unwrap()))?
            .sismember::<_, _, bool>("numbers", last)?
    );
    Ok(())
}

#[test]
fn replicas_use_tls_if_the_configuration_does() -> Result {
    let keys = Harness::new(definition());
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out cert";
    assert!(
        Command::new("openssl")
            .args(request.split(' '))
            .current_dir(keys.dir())
            .output()?
            .status
            .success()
    );
    let dir = keys.dir().display();
    let files =
        format!("tls-key-file {dir}/key\ntls-cert-file {dir}/cert\ntls-ca-cert-file {dir}/cert\n");
    Trio::start(&format!("port 0\ntls-replication yes\n{files}"))?.check_switchover()
}

#[test]
fn a_blocked_server_is_degraded_then_failed_and_can_be_stopped() -> Result {
    for script in [
        "while true do end",
        "redis.call('SET', 'x', 1) while true do end",
    ] {
        let redis = harness(A, free_port(), "")
            .meta("clone_max", 1)
            .parameter("max_blocked", "1ms");
        redis.run("start")?;
        redis.run("promote")?;
        let mut client = connect(&redis)?;
        client.send_packed_command(&redis::cmd("EVAL").arg(script).arg(0).get_packed_command())?;
        redis.context().wait_until(
            "the script",
            || Ok(send_command(&redis, &["PING"]).is_err()),
        )?;
        assert_eq!(
            redis.monitor()?,
            State::DegradedPromoted("a script blocks the server".into())
        );
        redis.context().wait_until("the limit", || {
            Ok(matches!(redis.monitor()?, State::FailedPromoted(_)))
        })?;
        redis.run("stop")?;
        assert!(!redis.log().contains("is killed"), "{}", redis.log());
    }
    Ok(())
}

#[test]
fn a_crowded_server_is_degraded() -> Result {
    let redis = harness(A, free_port(), "");
    redis.run("start")?;
    let mut client = connect(&redis)?;
    redis::cmd("CONFIG")
        .arg(&["SET", "maxclients", "1"])
        .exec(&mut client)?;
    for _ in 0..20 {
        assert_eq!(
            redis.monitor()?,
            State::Degraded("the server has no connections left".into())
        );
    }
    Ok(())
}

#[test]
fn a_server_that_loads_for_long_starts_and_is_promoted_only_afterwards() -> Result {
    let port = free_port();
    let mut cluster = Cluster::new(&[A], |node| harness(node, port, ""));
    cluster.settle()?;
    send_command(
        cluster.node(A),
        &["DEBUG", "POPULATE", "2000", "key", "100"],
    )?;
    let slowly = "key-load-delay 10000\nloading-process-events-interval-bytes 1024\n";
    write_config(cluster.node(A), A, slowly);
    for is_on_standby in [true, false] {
        cluster.standby(A, is_on_standby)?;
        cluster.settle()?;
    }
    let redis = cluster.node(A);
    assert_eq!(
        redis.monitor()?,
        State::Degraded("the server is loading its data".into())
    );
    assert_eq!(
        (cluster.promoted(), redis.score()),
        (None, Some(Score::Never))
    );
    send_command(redis, &["CONFIG", "SET", "key-load-delay", "0"])?;
    cluster.wait_until("the promotion", |cluster| Ok(cluster.promoted().is_some()))?;
    assert_eq!(
        redis::cmd("DBSIZE").query::<u32>(&mut connect(cluster.node(A))?)?,
        2000
    );
    Ok(())
}

#[test]
fn servers_that_another_agent_ran_elect_the_furthest() -> Result {
    let mut trio = Trio::start("")?;
    trio.set_standby(B, true)?;
    trio.add(2)?;
    trio.stop_all()?;
    trio.cluster
        .node(A)
        .context()
        .delete_attribute(Scope::Cluster, "test-primary")?;
    for node in NODES {
        std::fs::remove_file(
            trio.cluster
                .node(node)
                .dir()
                .join("data/ocfkit-history.json"),
        )?;
        trio.cluster.standby(node, false)?;
    }
    trio.cluster.prefer(B);
    trio.wait_for_values(&[1, 2], &NODES)
}

#[test]
fn a_backup_is_restored_as_the_manual_says() -> Result {
    let mut trio = Trio::start("")?;
    save(trio.cluster.node(A), "SAVE")?;
    let backup = std::fs::read(trio.cluster.node(A).dir().join("data/dump.rdb"))?;
    trio.add(2)?;
    trio.stop_all()?;
    for node in NODES {
        let data_dir = trio.cluster.node(node).dir().join("data");
        for file in data_dir.read_dir()? {
            std::fs::remove_file(file?.path())?;
        }
        trio.cluster.standby(node, false)?;
    }
    std::fs::write(trio.cluster.node(C).dir().join("data/dump.rdb"), backup)?;
    trio.wait_for_values(&[1], &NODES)
}

#[test]
fn a_configuration_that_does_not_fit_is_refused_with_its_cause() {
    for (settings, cause) in [
        ("dir /var/lib\n", "keeps the data in /var/lib"),
        ("cluster-enabled YES\n", "cluster-enabled"),
        (
            "\nrequirepass \"secret\n",
            "redis.conf:6: a quote is not closed",
        ),
        ("include /no/such/file\n", "cannot read /no/such/file"),
    ] {
        let error = harness(A, 1, settings)
            .run("validate-all")
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(cause) && !error.contains("secret"),
            "{error}"
        );
    }
}

#[test]
fn servers_that_serve_no_stale_data_are_promoted() -> Result {
    Trio::start("replica-serve-stale-data no\n")?.check_switchover()
}

#[test]
fn the_manuals_acl_user_can_make_a_full_copy_in_every_way() -> Result {
    let manual = include_str!("../../../../docs/redis.md");
    let line = manual
        .lines()
        .find(|line| line.contains("user cluster on"))
        .unwrap();
    let mut settings = format!("{line}\n");
    let program = std::env::var("REDIS_SERVER").unwrap_or_default();
    if program.ends_with("valkey-server") {
        settings.push_str("dual-channel-replication-enabled yes\n");
    }
    Trio::start_with(&settings, |harness| {
        harness
            .parameter("username", "cluster")
            .parameter("password", "PASSWORD")
    })?
    .check_switchover()
}

#[test]
fn the_password_is_required_though_the_configuration_has_other_users() -> Result {
    let redis =
        harness(A, free_port(), "user reader on >other ~* +get\n").parameter("password", PASSWORD);
    redis.run("start")?;
    let mut stranger = redis::Client::open(redis::ConnectionAddr::Unix(
        redis.dir().join("sock/redis.sock"),
    ))?;
    assert!(stranger.scard::<_, u32>("numbers").is_err());
    Ok(())
}

#[test]
fn a_replica_that_hears_nothing_is_not_receiving_though_its_link_is_up() -> Result {
    let trio = Trio::start("repl-ping-replica-period 1\n")?;
    let mut client = connect(trio.cluster.node(A))?;
    client.send_packed_command(&redis::cmd("DEBUG").arg("SLEEP").arg(9).get_packed_command())?;
    let replica = trio.cluster.node(B);
    let agent = replica.agent()?;
    let cx = replica.context();
    assert!(agent.is_receiving(&cx)?);
    cx.within(Duration::from_secs(8))
        .wait_until("the silence", || Ok(!agent.is_receiving(&cx)?))
}
