//! Failovers of real servers, each on a loopback address of its own. `REDIS_SERVER` names another program.

mod journal;
mod saving;

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use ocf_sdk::testing::{Cluster, Harness};
use ocf_sdk::{Replicated, Result, Scope, Score, State};
use redis::{Commands, Connection, RedisResult};

use super::{Redis, definition};

const NODES: [&str; 3] = [A, B, C];
const A: &str = "127.0.0.11";
const B: &str = "127.0.0.12";
const C: &str = "127.0.0.13";
const PASSWORD: &str = "it's \"hidden\" \\ well";

struct Trio(Cluster<Redis>);

fn write_config(harness: &Harness<Redis>, node: &str, settings: &str) {
    let own = format!(
        "bind {node}\nprotected-mode no\nbusy-reply-threshold 50\nenable-debug-command yes\n"
    );
    std::fs::write(harness.dir().join("redis.conf"), own + settings).unwrap();
}

fn harness(node: &str, port: u16, settings: &str) -> Harness<Redis> {
    let harness = Harness::new(definition())
        .parameter("user", uzers::get_effective_uid())
        .parameter("port", port);
    write_config(&harness, node, settings);
    let harness = harness.parameter("bin", std::env::var("REDIS_SERVER").unwrap_or_default());
    harness
        .parameter("directory", "{dir}/data")
        .parameter("rundir", "{dir}/sock")
        .parameter("config", "{dir}/redis.conf")
}

/// It is below those that the kernel hands out, so that nothing else gets it while the server is down.
fn free_port() -> u16 {
    let mut candidates = std::iter::repeat_with(|| fastrand::u16(10_000..32_000));
    candidates
        .find(|port| TcpListener::bind(("0.0.0.0", *port)).is_ok())
        .unwrap()
}

fn connect(harness: &Harness<Redis>) -> RedisResult<Connection> {
    let socket = redis::ConnectionAddr::Unix(harness.dir().join("sock/redis.sock"));
    let mut connection = redis::Client::open(socket)?.get_connection()?;
    // It fails where there is no such password.
    let _ = redis::cmd("AUTH").arg(PASSWORD).exec(&mut connection);
    Ok(connection)
}

fn order(harness: &Harness<Redis>, words: &[&str]) -> RedisResult<()> {
    redis::cmd(words[0])
        .arg(&words[1..])
        .exec(&mut connect(harness)?)
}

/// The server refuses to save while the process that made a full copy is still there.
fn save(harness: &Harness<Redis>, command: &str) -> Result {
    harness
        .context()
        .wait_until(command, || Ok(order(harness, &[command]).is_ok()))
}

impl Trio {
    fn with(settings: &str, adapt: impl Fn(Harness<Redis>) -> Harness<Redis>) -> Result<Self> {
        let port = free_port();
        let mut trio = Self(Cluster::new(&NODES, |node| {
            adapt(harness(node, port, settings))
        }));
        trio.0.wait_until("the first promotion", |cluster| {
            Ok(cluster.promoted().is_some())
        })?;
        trio.add(1)?;
        trio.agree_on(&[1], &NODES).map(|()| trio)
    }

    fn add(&self, value: u32) -> RedisResult<()> {
        connect(self.0.node(self.0.promoted().unwrap()))?.sadd("numbers", value)
    }

    fn agree_on(&mut self, values: &[u32], nodes: &[&str]) -> Result {
        self.0
            .wait_until(&format!("{values:?} on {nodes:?}"), |cluster| {
                let has_them = |node: &&str| {
                    let held = connect(cluster.node(node))
                        .and_then(|mut it| it.smembers::<_, BTreeSet<u32>>("numbers"));
                    held.is_ok_and(|held| held.iter().eq(values))
                        && cluster.node(node).score() != Some(Score::Never)
                };
                Ok(cluster.promoted().is_some() && nodes.iter().all(has_them))
            })
    }

    fn kill(&self, node: &str) {
        let _ = order(self.0.node(node), &["SHUTDOWN", "NOSAVE", "NOW"]);
    }

    fn switches_over(&mut self) -> Result {
        self.add(2)?;
        self.0.prefer(B);
        self.agree_on(&[1, 2], &NODES)?;
        assert_eq!(self.0.promoted(), Some(B));
        assert!(order(self.0.node(A), &["SET", "x", "1"]).is_err());
        self.add(3)?;
        self.agree_on(&[1, 2, 3], &NODES)
    }
}

#[test]
fn a_primary_that_comes_back_empty_copies_its_successor() -> Result {
    let mut trio = Trio::with("save \"\"\n", |it| it)?;
    trio.kill(A);
    trio.agree_on(&[1], &NODES)?;
    assert_ne!(trio.0.promoted(), Some(A));
    Ok(())
}

#[test]
fn the_furthest_replica_is_promoted() -> Result {
    let mut trio = Trio::with("", |it| it)?;
    order(trio.0.node(B), &["REPLICAOF", "127.0.0.1", "1"])?;
    trio.add(2)?;
    let waited: u32 = redis::cmd("WAIT")
        .arg(1)
        .arg(0)
        .query(&mut connect(trio.0.node(A))?)?;
    trio.0.power_off(A)?;
    trio.agree_on(&[1, 2], &[B, C])?;
    assert_eq!((waited, trio.0.promoted()), (1, Some(C)));
    assert!(
        !trio
            .0
            .take_calls()
            .iter()
            .any(|call| call.contains("failed"))
    );
    Ok(())
}

#[test]
fn a_stale_server_waits_however_it_keeps_its_data() -> Result {
    for settings in ["", "appendonly yes\nsave \"\"\n"] {
        let mut trio = Trio::with(settings, |it| it)?;
        for (node, value) in [(C, 2), (B, 3)] {
            trio.0.standby(node, true).and_then(|()| trio.0.settle())?;
            trio.add(value)?;
        }
        trio.0.standby(A, true).and_then(|()| trio.0.settle())?;
        for node in [C, B] {
            trio.0.standby(node, false).and_then(|()| trio.0.settle())?;
            assert_eq!(trio.0.promoted(), None, "{settings}");
        }
        trio.0.standby(A, false)?;
        trio.agree_on(&[1, 2, 3], &NODES)?;
    }
    Ok(())
}

#[test]
fn a_server_that_writes_its_first_journal_is_not_killed() -> Result {
    let redis = harness(A, free_port(), "rdb-key-save-delay 10000\nsave \"\"\n")
        .timeout(Duration::from_secs(20));
    redis.run("start").and_then(|()| redis.run("promote"))?;
    order(&redis, &["DEBUG", "POPULATE", "100"])
        .and_then(|()| order(&redis, &["CONFIG", "SET", "appendonly", "yes"]))?;
    redis.run("stop")?;
    assert!(!redis.log().contains("is killed"), "{}", redis.log());
    Ok(())
}

#[test]
fn what_a_lone_primary_wrote_survives_its_restart() -> Result {
    let mut trio = Trio::with("", |it| it)?;
    [B, C]
        .iter()
        .try_for_each(|node| trio.0.standby(node, true).and_then(|()| trio.0.settle()))?;
    for value in [2, 3] {
        trio.add(value)?;
        [true, false]
            .iter()
            .try_for_each(|is_on| trio.0.standby(A, *is_on).and_then(|()| trio.0.settle()))?;
    }
    [B, C]
        .iter()
        .try_for_each(|node| trio.0.standby(node, false))?;
    trio.agree_on(&[1, 2, 3], &NODES)
}

#[test]
fn passwords_and_acl_users_work_and_stay_hidden() -> Result {
    let required = crate::config::directive("RequirePass", &[PASSWORD]).replace('\n', "\r\n");
    let rights =
        "+info +ping +replicaof +psync +sync +replconf +script|kill +function|kill +shutdown";
    let users = format!("{required}user agent on >other-secret {rights}\n");
    let trios = [
        Trio::with(&required, |it| it)?,
        Trio::with("", |it| it.parameter("password", PASSWORD))?,
        Trio::with(&users, |it| {
            it.parameter("username", "agent")
                .parameter("password", "other-secret")
        })?,
    ];
    for mut trio in trios {
        trio.switches_over()?;
        let node = trio.0.node(A);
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
    let mut trio = Trio::with("", |it| it)?;
    let mut client = connect(trio.0.node(A))?;
    redis::cmd("CONFIG")
        .arg(&["SET", "maxclients", "1"])
        .exec(&mut client)?;
    let writer = std::thread::spawn(move || {
        (2..)
            .take_while(|value| client.sadd::<_, _, ()>("numbers", value).is_ok())
            .last()
    });
    trio.0.standby(A, true).and_then(|()| trio.0.settle())?;
    assert!(trio.0.take_calls().concat().contains("demote failed"));
    let last: u32 = writer.join().unwrap().unwrap();
    assert!(
        connect(trio.0.node(trio.0.promoted().unwrap()))?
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
    Trio::with(&format!("port 0\ntls-replication yes\n{files}"), |it| it)?.switches_over()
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
        redis.run("start").and_then(|()| redis.run("promote"))?;
        let mut client = connect(&redis)?;
        client.send_packed_command(&redis::cmd("EVAL").arg(script).arg(0).get_packed_command())?;
        redis
            .context()
            .wait_until("the script", || Ok(order(&redis, &["PING"]).is_err()))?;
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
    order(
        cluster.node(A),
        &["DEBUG", "POPULATE", "2000", "key", "100"],
    )?;
    let slowly = "key-load-delay 10000\nloading-process-events-interval-bytes 1024\n";
    write_config(cluster.node(A), A, slowly);
    [true, false]
        .iter()
        .try_for_each(|is_on| cluster.standby(A, *is_on).and_then(|()| cluster.settle()))?;
    let redis = cluster.node(A);
    assert_eq!(
        redis.monitor()?,
        State::Degraded("the server is loading its data".into())
    );
    assert_eq!(
        (cluster.promoted(), redis.score()),
        (None, Some(Score::Never))
    );
    order(redis, &["CONFIG", "SET", "key-load-delay", "0"])?;
    cluster.wait_until("the promotion", |it| Ok(it.promoted().is_some()))?;
    assert_eq!(
        redis::cmd("DBSIZE").query::<u32>(&mut connect(cluster.node(A))?)?,
        2000
    );
    Ok(())
}

#[test]
fn servers_that_another_agent_ran_elect_the_furthest() -> Result {
    let mut trio = Trio::with("", |it| it)?;
    trio.0.standby(B, true).and_then(|()| trio.0.settle())?;
    trio.add(2)?;
    NODES
        .iter()
        .try_for_each(|node| trio.0.standby(node, true))
        .and_then(|()| trio.0.settle())?;
    trio.0
        .node(A)
        .context()
        .delete_attribute(Scope::Cluster, "test-primary")?;
    for node in NODES {
        std::fs::remove_file(trio.0.node(node).dir().join("data/ocfkit-history.json"))?;
        trio.0.standby(node, false)?;
    }
    trio.0.prefer(B);
    trio.agree_on(&[1, 2], &NODES)
}

#[test]
fn a_backup_is_restored_as_the_manual_says() -> Result {
    let mut trio = Trio::with("", |it| it)?;
    save(trio.0.node(A), "SAVE")?;
    let backup = std::fs::read(trio.0.node(A).dir().join("data/dump.rdb"))?;
    trio.add(2)?;
    NODES
        .iter()
        .try_for_each(|node| trio.0.standby(node, true))
        .and_then(|()| trio.0.settle())?;
    for node in NODES {
        trio.0
            .node(node)
            .dir()
            .join("data")
            .read_dir()?
            .try_for_each(|file| std::fs::remove_file(file?.path()))?;
        trio.0.standby(node, false)?;
    }
    std::fs::write(trio.0.node(C).dir().join("data/dump.rdb"), backup)?;
    trio.agree_on(&[1], &NODES)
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
    Trio::with("replica-serve-stale-data no\n", |it| it)?.switches_over()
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
    Trio::with(&settings, |it| {
        it.parameter("username", "cluster")
            .parameter("password", "PASSWORD")
    })?
    .switches_over()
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
    let trio = Trio::with("repl-ping-replica-period 1\n", |it| it)?;
    let mut client = connect(trio.0.node(A))?;
    client.send_packed_command(&redis::cmd("DEBUG").arg("SLEEP").arg(9).get_packed_command())?;
    let replica = trio.0.node(B);
    let agent = replica.agent()?;
    let cx = replica.context();
    assert!(agent.is_receiving(&cx)?);
    cx.within(Duration::from_secs(8))
        .wait_until("the silence", || Ok(!agent.is_receiving(&cx)?))
}
