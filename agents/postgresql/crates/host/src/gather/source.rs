//! How this node connects to another. No password appears in a connection string.

use std::net::ToSocketAddrs;
use std::sync::mpsc;
use std::time::Duration;

use ocf_sdk::{Command, Error, Result};
use ocfkit_pg_core::decide::sync_names;
use ocfkit_pg_core::model::config::Config;
use ocfkit_pg_core::model::{PromotionRecord, TimelineHistory};
use ocfkit_pg_core::node::Gather;

use super::notes::{self, Layout};
use super::{config, control};
use crate::conninfo::{self, Options};
use crate::local_node::LocalNode;
use crate::parameters::Postgres;
use crate::sql::{self, Endpoint};

pub const PASSFILE: &str = "pgpass";
/// For a peer to answer one question.
const PATIENCE: Duration = Duration::from_secs(2);
/// A peer that loses power says no goodbye, and a copy from it would wait for hours.
const DEFAULTS: [(&str, &str); 5] = [
    ("connect_timeout", "5"),
    ("keepalives_idle", "10"),
    ("keepalives_interval", "5"),
    ("keepalives_count", "3"),
    // Keepalives do not cover what has been sent and not acknowledged.
    ("tcp_user_timeout", "25000"),
];

/// Where and how to connect to a server.
pub struct ConnectionTarget {
    pub options: Options,
    /// It belongs in the file that the options name.
    pub password: Option<String>,
    /// Whether it leads to the administrator's floating address, rather than to a node.
    is_floating: bool,
}

pub fn layout(local: LocalNode) -> Result<Layout> {
    let keep_dir = local.parameters.keep_dir();
    local.as_owner(|| notes::layout(&keep_dir))?
}

/// The administrator's primary_conninfo, as last seen if the data is gone.
pub fn template(local: LocalNode, config: &Config) -> Result<String> {
    match config.value("primary_conninfo") {
        None if control::is_empty(local) || control::is_unfinished(local) => {
            Ok(layout(local)?.conninfo)
        }
        theirs => Ok(theirs.unwrap_or_default().into()),
    }
}

/// Whether a host is one of these under any name, as `pg_basebackup -R` leaves it. A slow resolver
/// gets a second.
fn is_among(host: &str, others: Vec<String>) -> bool {
    let addresses = |name: &str| (name, 0).to_socket_addrs().into_iter().flatten();
    let host = host.to_owned();
    let (send, receive) = mpsc::channel();
    std::thread::spawn(move || {
        let is_same = |other: &String| {
            addresses(other).any(|address| addresses(&host).any(|own| own == address))
        };
        send.send(others.contains(&host) || others.iter().any(is_same))
    });
    receive
        .recv_timeout(Duration::from_secs(1))
        .unwrap_or(false)
}

/// How to connect to a node. If that is the primary, the administrator's floating address leads
/// there too.
pub fn peer_target(
    local: LocalNode,
    config: &Config,
    node: &str,
    is_primary: bool,
) -> Result<ConnectionTarget> {
    let parameters = local.parameters;
    let mut options = conninfo::parse(&template(local, config)?)
        .ok_or_else(|| Error::host("primary_conninfo cannot be read"))?;
    let host_of = |node: &str| parameters.node_host.replace("{node}", node);
    let nodes = || {
        local
            .peers()
            .iter()
            .map(String::as_str)
            .chain([local.cx.node()])
            .map(host_of)
            .collect()
    };
    let is_floating = is_primary
        && options
            .get("host")
            .or(options.get("hostaddr"))
            .is_some_and(|host| !host.starts_with('/') && !is_among(host, nodes()));
    if !is_floating {
        options.remove("hostaddr");
        // It chose among the administrator's hosts, and would refuse a standby.
        options.remove("target_session_attrs");
        options.extend([
            ("host".into(), host_of(node)),
            ("port".into(), sql::endpoint(local).port.to_string()),
        ]);
    }
    let password = set_credentials(parameters, &mut options);
    for (key, value) in DEFAULTS {
        options.entry(key.into()).or_insert(value.into());
    }
    options.insert(
        "application_name".into(),
        sync_names::standby_name(local.cx.node()),
    );
    Ok(ConnectionTarget {
        options,
        password,
        is_floating,
    })
}

/// Puts the user and the password file into the options, and returns the password that belongs in
/// that file.
fn set_credentials(parameters: &Postgres, options: &mut Options) -> Option<String> {
    let theirs = options.remove("password");
    let password = parameters
        .replication_password
        .as_ref()
        .map(|secret| secret.expose().into())
        .or(theirs);
    if password.is_some() {
        options.insert(
            "passfile".into(),
            parameters
                .keep_dir()
                .join(PASSFILE)
                .to_string_lossy()
                .into(),
        );
    }
    if let Some(user) = &parameters.replication_user {
        options.insert("user".into(), user.clone());
    }
    options
        .entry("user".into())
        .or_insert(parameters.system_user.clone());
    password
}

/// How to connect to this node's own server, as its owner.
pub fn local_target(local: LocalNode) -> ConnectionTarget {
    let Endpoint { host, port } = sql::endpoint(local);
    let options = [
        ("host", host),
        ("port", port.to_string()),
        ("dbname", "postgres".into()),
    ];
    ConnectionTarget {
        options: options.map(|(key, value)| (key.into(), value)).into(),
        password: None,
        is_floating: false,
    }
}

pub fn uses_floating_address(local: LocalNode) -> bool {
    config::read(local)
        .and_then(|config| peer_target(local, &config, "", true))
        .is_ok_and(|target| target.is_floating)
}

/// A replication connection, which cannot be taken for a standby's. `kind` is `true` or `database`.
pub fn psql(local: LocalNode, mut target: ConnectionTarget, kind: &str) -> Command {
    target.options.extend([
        ("application_name".into(), "ocfkit".into()),
        ("replication".into(), kind.into()),
    ]);
    let psql = local
        .program("psql")
        .args(["-XAtw", "--dbname", &conninfo::text(&target.options)]);
    match target.password {
        Some(password) => psql.env("PGPASSWORD", password),
        None => psql,
    }
}

pub fn is_writable(local: LocalNode, node: &str) -> Result<bool> {
    let target = peer_target(local, &config::read(local)?, node, false)?;
    let psql = psql(
        local.with_context(&local.cx.within(PATIENCE)),
        target,
        "true",
    );
    Ok(psql.args(["-c", "SHOW in_hot_standby"]).run()?.trim() == "off")
}

pub fn history(local: LocalNode, record: &PromotionRecord) -> Option<TimelineHistory> {
    let target = peer_target(local, &config::read(local).ok()?, &record.node, true).ok()?;
    let psql = psql(
        local.with_context(&local.cx.within(PATIENCE)),
        target,
        "true",
    );
    let answer = psql
        .args(["-c", &format!("TIMELINE_HISTORY {}", record.timeline)])
        .run()
        .ok()?;
    Some(TimelineHistory::parse(answer.split_once('|')?.1))
}
