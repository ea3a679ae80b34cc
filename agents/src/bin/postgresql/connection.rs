//! How one node connects to another. No password appears in the result.

use std::collections::BTreeMap;

use ocf_sdk::{Command, Context, Error, Result};
use postgres::config::Host;

use crate::Postgres;
use crate::configuration::quoted;

pub struct Connection {
    options: BTreeMap<String, String>,
    /// Whether it leads to the administrator's floating address, rather than to a node.
    pub floats: bool,
}

impl Connection {
    /// As a connection string.
    pub fn text(&self) -> String {
        self.options.iter().map(|(key, value)| format!("{key}={}", quoted(value))).collect::<Vec<_>>().join(" ")
    }

    /// A client program, with this connection as the value of its option.
    pub fn hand_to(&self, command: Command, option: &str) -> Command {
        command.args([option, &format!("{} dbname=postgres", self.text())])
    }
}

/// Reads `key=value` pairs or a URI.
fn parse(text: &str) -> Option<BTreeMap<String, String>> {
    if text.starts_with("postgres://") || text.starts_with("postgresql://") {
        let (base, query) = text.split_once('?').unwrap_or((text, ""));
        let uri: postgres::Config = base.parse().ok()?;
        let hosts: Vec<&str> = uri
            .get_hosts()
            .iter()
            .filter_map(|host| if let Host::Tcp(name) = host { Some(&**name) } else { None })
            .collect();
        let ports: Vec<String> = uri.get_ports().iter().map(u16::to_string).collect();
        let password = String::from_utf8_lossy(uri.get_password().unwrap_or_default());
        let parts = [
            ("host", &*hosts.join(",")),
            ("port", &ports.join(",")),
            ("user", uri.get_user().unwrap_or_default()),
            ("password", &password),
        ]
        .map(|(key, value)| (key.to_owned(), value.to_owned()));
        let more = query
            .split('&')
            .filter_map(|pair| pair.split_once('='))
            .map(|(key, value)| (key.into(), value.replace("%2F", "/")));
        return Some(parts.into_iter().filter(|(_, value)| !value.is_empty()).chain(more).collect());
    }
    let (mut options, mut rest) = (BTreeMap::new(), text.trim());
    while !rest.is_empty() {
        let (key, tail) = rest.split_once('=')?;
        let (is_quoted, mut value) = (tail.trim_start().starts_with('\''), String::new());
        let mut chars = tail.trim_start()[usize::from(is_quoted)..].chars();
        while let Some(c) = chars.next().filter(|c| if is_quoted { *c != '\'' } else { !c.is_whitespace() }) {
            value.push(if c == '\\' { chars.next()? } else { c });
        }
        options.insert(key.trim().into(), value);
        rest = chars.as_str().trim_start();
    }
    Some(options)
}

impl Postgres {
    /// The administrator's primary_conninfo. Only a running server can tell it from the agent's, so it is noted.
    fn template(&self, cx: &Context) -> Result<String> {
        let note = self.keep_dir().join("conninfo");
        let noted = String::from_utf8(self.read_owned(&note)?.unwrap_or_default())?;
        if self.postmaster().is_none() {
            return Ok(if noted.is_empty() && self.is_empty() {
                self.setting(cx, "primary_conninfo").unwrap_or_default()
            } else {
                noted
            });
        }
        let [theirs] = self.administrators(cx, ["primary_conninfo"])?;
        if theirs != noted {
            self.prepare_keep_dir().and_then(|_| self.write_owned(&note, theirs.as_bytes()))?;
        }
        Ok(theirs)
    }

    /// The way to a node. If that is the primary, the administrator's floating address leads there too.
    pub fn connection(&self, cx: &Context, node: &str, is_primary: bool) -> Result<Connection> {
        let mut options = parse(&self.template(cx)?).ok_or_else(|| Error::host("primary_conninfo cannot be read"))?;
        let host_of = |node: &str| self.node_host.replace("{node}", node);
        let is_node = |host: &String| {
            self.other_nodes(cx).iter().map(String::as_str).chain([cx.node()]).any(|node| host_of(node) == *host)
        };
        let floats = is_primary
            && options
                .get("host")
                .or(options.get("hostaddr"))
                .is_some_and(|host| !is_node(host) && !host.starts_with('/'));
        if !floats {
            options.remove("hostaddr");
            options.extend([("host".into(), host_of(node)), ("port".into(), self.endpoint().1.to_string())]);
        }
        let theirs = options.remove("password");
        if let Some(password) = self.replication_password.as_ref().map(|secret| secret.expose()).or(theirs.as_deref()) {
            let path = self.prepare_keep_dir()?.join("pgpass");
            self.write_owned(
                &path,
                format!("*:*:*:*:{}\n", password.replace('\\', r"\\").replace(':', r"\:")).as_bytes(),
            )?;
            options.insert("passfile".into(), path.to_string_lossy().into());
        }
        options.extend(self.replication_user.clone().map(|user| ("user".into(), user)));
        options.entry("user".into()).or_insert_with(|| self.system_user.clone());
        options.entry("connect_timeout".into()).or_insert("5".into());
        options.insert("application_name".into(), cx.node().into());
        Ok(Connection { options, floats })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_up_their_password() {
        for text in [
            r"host = vip port=5433  password='a \'b' user=r sslmode=require",
            "postgresql://r:a%20'b@vip:5433/?sslmode=require",
        ] {
            assert_eq!(
                format!("{:?}", parse(text).unwrap()),
                r#"{"host": "vip", "password": "a 'b", "port": "5433", "sslmode": "require", "user": "r"}"#
            );
        }
    }
}
