//! Connection strings.

use std::collections::BTreeMap;

use ocfkit_pg_core::model::config::quote;
use percent_encoding::percent_decode_str;
use postgres::config::Host;

pub type Options = BTreeMap<String, String>;

pub fn text(options: &Options) -> String {
    options
        .iter()
        .map(|(key, value)| format!("{key}={}", quote(value)))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Reads `key=value` pairs or a URI.
pub fn parse(text: &str) -> Option<Options> {
    if text.starts_with("postgres://") || text.starts_with("postgresql://") {
        parse_uri(text)
    } else {
        parse_pairs(text)
    }
}

fn parse_uri(text: &str) -> Option<Options> {
    let (base, query) = text.split_once('?').unwrap_or((text, ""));
    let uri: postgres::Config = base.parse().ok()?;
    let mut hosts = Vec::new();
    for host in uri.get_hosts() {
        if let Host::Tcp(name) = host {
            hosts.push(name.as_str());
        }
    }
    let ports: Vec<String> = uri.get_ports().iter().map(u16::to_string).collect();
    let password = String::from_utf8_lossy(uri.get_password().unwrap_or_default());
    let mut options = Options::from([
        ("host".into(), hosts.join(",")),
        ("port".into(), ports.join(",")),
        ("user".into(), uri.get_user().unwrap_or_default().into()),
        ("password".into(), password.into()),
    ]);
    options.retain(|_, value| !value.is_empty());
    for (key, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
        let value = percent_decode_str(value).decode_utf8_lossy();
        options.insert(key.into(), value.into());
    }
    Some(options)
}

fn parse_pairs(text: &str) -> Option<Options> {
    let mut options = Options::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (key, tail) = rest.split_once('=')?;
        let tail = tail.trim_start();
        let is_quoted = tail.starts_with('\'');
        let ends_value = |c: char| {
            if is_quoted {
                c == '\''
            } else {
                c.is_whitespace()
            }
        };
        let mut chars = tail.strip_prefix('\'').unwrap_or(tail).chars();
        let mut value = String::new();
        while let Some(c) = chars.next()
            && !ends_value(c)
        {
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
