//! Connection strings.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use postgres::config::Host;

use super::config::quoted;

pub type Options = BTreeMap<String, String>;

pub fn text(options: &Options) -> String {
    options
        .iter()
        .map(|(key, value)| format!("{key}={}", quoted(value)))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Reads `key=value` pairs or a URI.
pub fn parse(text: &str) -> Option<Options> {
    if text.starts_with("postgres://") || text.starts_with("postgresql://") {
        let (base, query) = text.split_once('?').unwrap_or((text, ""));
        let uri: postgres::Config = base.parse().ok()?;
        let hosts: Vec<&str> = uri
            .get_hosts()
            .iter()
            .filter_map(|host| {
                if let Host::Tcp(name) = host {
                    Some(&**name)
                } else {
                    None
                }
            })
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
            .map(|(key, value)| {
                (
                    key.into(),
                    percent_decode_str(value).decode_utf8_lossy().into(),
                )
            });
        return Some(
            parts
                .into_iter()
                .filter(|(_, value)| !value.is_empty())
                .chain(more)
                .collect(),
        );
    }
    let mut options = BTreeMap::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (key, tail) = rest.split_once('=')?;
        let is_quoted = tail.trim_start().starts_with('\'');
        let mut value = String::new();
        let mut chars = tail.trim_start()[usize::from(is_quoted)..].chars();
        while let Some(c) = chars.next().filter(|c| {
            if is_quoted {
                *c != '\''
            } else {
                !c.is_whitespace()
            }
        }) {
            value.push(if c == '\\' { chars.next()? } else { c });
        }
        options.insert(key.trim().into(), value);
        rest = chars.as_str().trim_start();
    }
    Some(options)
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
