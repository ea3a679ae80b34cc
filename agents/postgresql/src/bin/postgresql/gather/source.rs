//! How this node connects to another. No password appears in a connection string.

use std::net::ToSocketAddrs;
use std::sync::mpsc;
use std::time::Duration;

use ocf_sdk::{Command, Error, Result};

use super::notes::{self, Layout};
use super::{config, control};
use crate::decide::sync_names;
use crate::model::config::Config;
use crate::model::conninfo::{self, Options};
use crate::model::{History, Record};
use crate::node::Gather;
use crate::site::Site;
use crate::sql;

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

pub struct Way {
    pub options: Options,
    /// It belongs in the file that the options name.
    pub password: Option<String>,
    /// Whether it leads to the administrator's floating address, rather than to a node.
    floats: bool,
}

pub fn layout(site: Site) -> Result<Layout> {
    let keep_dir = site.parameters.keep_dir();
    site.as_owner(|| notes::layout(&keep_dir))?
}

/// The administrator's primary_conninfo, as last seen if the data is gone.
pub fn template(site: Site, config: &Config) -> Result<String> {
    match config.value("primary_conninfo") {
        None if control::is_empty(site) || control::is_unfinished(site) => {
            Ok(layout(site)?.conninfo)
        }
        theirs => Ok(theirs.unwrap_or_default().into()),
    }
}

/// Whether a host is one of these under any name, as `pg_basebackup -R` leaves it. A slow resolver gets a second.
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

/// The way to a node. If that is the primary, the administrator's floating address leads there too.
pub fn way(site: Site, config: &Config, node: &str, is_primary: bool) -> Result<Way> {
    let parameters = site.parameters;
    let mut options = conninfo::parse(&template(site, config)?)
        .ok_or_else(|| Error::host("primary_conninfo cannot be read"))?;
    let host_of = |node: &str| parameters.node_host.replace("{node}", node);
    let nodes = || {
        site.peers()
            .iter()
            .map(String::as_str)
            .chain([site.cx.node()])
            .map(host_of)
            .collect()
    };
    let floats = is_primary
        && options
            .get("host")
            .or(options.get("hostaddr"))
            .is_some_and(|host| !host.starts_with('/') && !is_among(host, nodes()));
    if !floats {
        options.remove("hostaddr");
        // It chose among the administrator's hosts, and would refuse a standby.
        options.remove("target_session_attrs");
        options.extend([
            ("host".into(), host_of(node)),
            ("port".into(), sql::endpoint(site).1.to_string()),
        ]);
    }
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
    options.extend(
        parameters
            .replication_user
            .clone()
            .map(|user| ("user".into(), user)),
    );
    for (key, value) in DEFAULTS
        .into_iter()
        .chain([("user", &*parameters.system_user)])
    {
        options.entry(key.into()).or_insert(value.into());
    }
    options.insert(
        "application_name".into(),
        sync_names::standby(site.cx.node()),
    );
    Ok(Way {
        options,
        password,
        floats,
    })
}

/// The way to this node's own server, as its owner.
pub fn way_home(site: Site) -> Way {
    let (host, port) = sql::endpoint(site);
    let options = [
        ("host", host),
        ("port", port.to_string()),
        ("dbname", "postgres".into()),
    ];
    Way {
        options: options.map(|(key, value)| (key.into(), value)).into(),
        password: None,
        floats: false,
    }
}

pub fn floats(site: Site) -> bool {
    config::read(site)
        .and_then(|config| way(site, &config, "", true))
        .is_ok_and(|way| way.floats)
}

/// A replication connection, which cannot be taken for a standby's. `kind` is `true` or `database`.
pub fn psql(site: Site, mut way: Way, kind: &str) -> Command {
    way.options.extend([
        ("application_name".into(), "ocfkit".into()),
        ("replication".into(), kind.into()),
    ]);
    let psql = site
        .program("psql")
        .args(["-XAtw", "--dbname", &conninfo::text(&way.options)]);
    way.password
        .into_iter()
        .fold(psql, |psql, password| psql.env("PGPASSWORD", password))
}

pub fn is_writable(site: Site, node: &str) -> Result<bool> {
    let way = way(site, &config::read(site)?, node, false)?;
    let psql = psql(
        Site {
            cx: &site.cx.within(PATIENCE),
            ..site
        },
        way,
        "true",
    );
    Ok(psql.args(["-c", "SHOW in_hot_standby"]).run()?.trim() == "off")
}

pub fn history(site: Site, record: &Record) -> Option<History> {
    let way = way(site, &config::read(site).ok()?, &record.node, true).ok()?;
    let psql = psql(
        Site {
            cx: &site.cx.within(PATIENCE),
            ..site
        },
        way,
        "true",
    );
    let answer = psql
        .args(["-c", &format!("TIMELINE_HISTORY {}", record.timeline)])
        .run()
        .ok()?;
    Some(History::parse(answer.split_once('|')?.1))
}
