//! The scheme, host and port of a mocked HTTP service.

use std::fmt;
use std::net::Ipv6Addr;

use serde::{Deserialize, Serialize};

/// Whether the text is meant as a URL, and not as a command.
pub fn is_url(text: &str) -> bool {
    text.contains("://")
}

/// It is shown as a URL without a path.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Service {
    pub is_https: bool,
    /// In lower case, and an IPv6 address without its brackets.
    pub host: String,
    pub port: u16,
}

impl Service {
    /// Also returns the path with the query.
    pub fn parse(url: &str) -> Option<(Self, &str)> {
        let (scheme, rest) = url.split_once("://")?;
        let is_https = match scheme.to_ascii_lowercase().as_str() {
            "http" => false,
            "https" => true,
            _ => return None,
        };
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !authority.ends_with(']') => (host, port.parse().ok()?),
            _ => (authority, default_port(is_https)),
        };
        if port == 0 {
            return None;
        }
        let service = Self {
            is_https,
            host: normalize_host(host)?,
            port,
        };
        Some((service, path))
    }
}

fn default_port(is_https: bool) -> u16 {
    if is_https { 443 } else { 80 }
}

/// `None` if it is neither a name nor an address.
fn normalize_host(host: &str) -> Option<String> {
    if let Some(address) = host
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
    {
        return Some(address.parse::<Ipv6Addr>().ok()?.to_string());
    }
    let is_name = host.starts_with(|c: char| c.is_ascii_alphanumeric())
        && host
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    is_name.then(|| host.to_ascii_lowercase())
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.is_https { "https" } else { "http" };
        if self.host.contains(':') {
            write!(f, "{scheme}://[{}]", self.host)?;
        } else {
            write!(f, "{scheme}://{}", self.host)?;
        }
        if self.port != default_port(self.is_https) {
            write!(f, ":{}", self.port)?;
        }
        Ok(())
    }
}
