//! Real servers, each on a loopback address of its own. `REDIS_SERVER` names another program.

use std::collections::BTreeSet;
use std::net::TcpListener;

use ocf_sdk::testing::{Cluster, Harness};
use ocf_sdk::{Result, Score};
use redis::{Commands, Connection, RedisResult};

use crate::agent::definition;
use crate::parameters::Redis;

pub const NODES: [&str; 3] = [A, B, C];
pub const A: &str = "127.0.0.11";
pub const B: &str = "127.0.0.12";
pub const C: &str = "127.0.0.13";
pub const PASSWORD: &str = "it's \"hidden\" \\ well";

/// Three servers that replicate the set `numbers`.
pub struct Trio {
    pub cluster: Cluster<Redis>,
}

pub fn write_config(harness: &Harness<Redis>, node: &str, settings: &str) {
    let own = format!(
        "bind {node}\nprotected-mode no\nbusy-reply-threshold 50\nenable-debug-command yes\n"
    );
    std::fs::write(harness.dir().join("redis.conf"), own + settings).unwrap();
}

pub fn harness(node: &str, port: u16, settings: &str) -> Harness<Redis> {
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

/// It is below those that the kernel hands out, so that nothing else gets it while the server is
/// down.
pub fn free_port() -> u16 {
    let mut candidates = std::iter::repeat_with(|| fastrand::u16(10_000..32_000));
    candidates
        .find(|port| TcpListener::bind(("0.0.0.0", *port)).is_ok())
        .unwrap()
}

pub fn connect(harness: &Harness<Redis>) -> RedisResult<Connection> {
    let socket = redis::ConnectionAddr::Unix(harness.dir().join("sock/redis.sock"));
    let mut connection = redis::Client::open(socket)?.get_connection()?;
    // It fails where there is no such password.
    let _ = redis::cmd("AUTH").arg(PASSWORD).exec(&mut connection);
    Ok(connection)
}

pub fn send_command(harness: &Harness<Redis>, words: &[&str]) -> RedisResult<()> {
    redis::cmd(words[0])
        .arg(&words[1..])
        .exec(&mut connect(harness)?)
}

/// The server refuses to save while the process that made a full copy is still there.
pub fn save(harness: &Harness<Redis>, command: &str) -> Result {
    harness
        .context()
        .wait_until(command, || Ok(send_command(harness, &[command]).is_ok()))
}

impl Trio {
    /// One is promoted, and all hold the value 1.
    pub fn start(settings: &str) -> Result<Self> {
        Self::start_with(settings, |harness| harness)
    }

    pub fn start_with(
        settings: &str,
        adapt: impl Fn(Harness<Redis>) -> Harness<Redis>,
    ) -> Result<Self> {
        let port = free_port();
        let cluster = Cluster::new(&NODES, |node| adapt(harness(node, port, settings)));
        let mut trio = Self { cluster };
        trio.cluster.wait_until("the first promotion", |cluster| {
            Ok(cluster.promoted().is_some())
        })?;
        trio.add(1)?;
        trio.wait_for_values(&[1], &NODES)?;
        Ok(trio)
    }

    pub fn add(&self, value: u32) -> RedisResult<()> {
        connect(self.cluster.node(self.cluster.promoted().unwrap()))?.sadd("numbers", value)
    }

    /// Waits until there is a primary, and the nodes are candidates that hold exactly these values.
    pub fn wait_for_values(&mut self, values: &[u32], nodes: &[&str]) -> Result {
        let what = format!("{values:?} on {nodes:?}");
        self.cluster.wait_until(&what, |cluster| {
            let all_agree = nodes
                .iter()
                .all(|node| is_candidate_with(cluster.node(node), values));
            Ok(cluster.promoted().is_some() && all_agree)
        })
    }

    pub fn set_standby(&mut self, node: &str, is_on_standby: bool) -> Result {
        self.cluster.standby(node, is_on_standby)?;
        self.cluster.settle()
    }

    pub fn stop_all(&mut self) -> Result {
        for node in NODES {
            self.cluster.standby(node, true)?;
        }
        self.cluster.settle()
    }

    pub fn cut_off(&self, node: &str) -> Result {
        Ok(send_command(
            self.cluster.node(node),
            &["REPLICAOF", "127.0.0.1", "1"],
        )?)
    }

    pub fn kill(&self, node: &str) {
        let _ = send_command(self.cluster.node(node), &["SHUTDOWN", "NOSAVE", "NOW"]);
    }

    pub fn check_switchover(&mut self) -> Result {
        self.add(2)?;
        self.cluster.prefer(B);
        self.wait_for_values(&[1, 2], &NODES)?;
        assert_eq!(self.cluster.promoted(), Some(B));
        assert!(send_command(self.cluster.node(A), &["SET", "x", "1"]).is_err());
        self.add(3)?;
        self.wait_for_values(&[1, 2, 3], &NODES)
    }
}

fn is_candidate_with(harness: &Harness<Redis>, values: &[u32]) -> bool {
    let held: RedisResult<BTreeSet<u32>> =
        connect(harness).and_then(|mut client| client.smembers("numbers"));
    held.is_ok_and(|held| held.iter().eq(values)) && harness.score() != Some(Score::Never)
}
