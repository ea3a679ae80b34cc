//! What a mock stands in for, and what it answers.

use std::collections::BTreeMap;
use std::time::Duration;

use ocfkit_sandbox::CallPattern;
use ocfkit_source::text::{file_name, matches};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Mock {
    pub(super) target: Target,
    /// One for each use in turn. The last one stays.
    pub(super) answers: Vec<Answer>,
}

/// In all patterns, `*` stands for any text.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Target {
    /// Calls that have these among their arguments, in this order.
    Command { program: String, args: Vec<String> },
    Http {
        method: Option<String>,
        service: Service,
        path: String,
    },
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Service {
    pub is_secure: bool,
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Answer {
    /// The exit code, or the HTTP status.
    pub code: u16,
    pub output: String,
    pub complaint: String,
    pub headers: BTreeMap<String, String>,
    pub delay: Duration,
    /// It gives the code and the output.
    pub script: Option<String>,
}

/// One call or request that came to a mock.
#[derive(Clone, Serialize, Deserialize)]
pub struct MockCall {
    /// The command's name, or the service's URL.
    pub target: String,
    /// The command line, or the method and the whole URL.
    pub asked: String,
    /// The number of the mock that answered.
    pub answered_by: Option<usize>,
}

impl MockCall {
    pub fn is_answered(&self) -> bool {
        self.answered_by.is_some()
    }
}

pub fn is_url(text: &str) -> bool {
    text.contains("://")
}

impl Service {
    /// Also returns the path and the query.
    pub fn parse(url: &str) -> Option<(Self, &str)> {
        let (scheme, rest) = url.split_once("://")?;
        let is_secure = ["http", "https"]
            .iter()
            .position(|it| it.eq_ignore_ascii_case(scheme))?
            == 1;
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (host, port) = match authority
            .rsplit_once(':')
            .filter(|_| !authority.ends_with(']'))
        {
            Some((host, port)) => (host, port.parse().ok().filter(|port| *port > 0)?),
            None => (authority, if is_secure { 443 } else { 80 }),
        };
        let is_name = host.starts_with(|c: char| c.is_ascii_alphanumeric())
            && host
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let host = match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            Some(address) => address.parse::<std::net::Ipv6Addr>().ok()?.to_string(),
            None => is_name.then(|| host.to_ascii_lowercase())?,
        };
        Some((
            Self {
                is_secure,
                host,
                port,
            },
            path,
        ))
    }
}

impl std::fmt::Display for Service {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (scheme, usual) = if self.is_secure {
            ("https", 443)
        } else {
            ("http", 80)
        };
        let host = if self.host.contains(':') {
            format!("[{}]", self.host)
        } else {
            self.host.clone()
        };
        let port = if self.port == usual {
            String::new()
        } else {
            format!(":{}", self.port)
        };
        write!(f, "{scheme}://{host}{port}")
    }
}

impl Mock {
    /// The command, or the service's URL.
    pub fn name(&self) -> String {
        match &self.target {
            Target::Command { program, .. } => program.clone(),
            Target::Http { service, .. } => service.to_string(),
        }
    }

    /// The texts in which a placeholder names a path.
    pub fn texts(&self) -> Vec<&str> {
        let Target::Command { program, args } = &self.target else {
            return Vec::new();
        };
        let scripts = self.answers.iter().flat_map(|answer| &answer.script);
        [program]
            .into_iter()
            .chain(args)
            .chain(scripts)
            .map(String::as_str)
            .collect()
    }

    /// The calls that it takes, if it is for a command.
    pub(super) fn calls(&self) -> Option<CallPattern> {
        let Target::Command { program, args } = &self.target else {
            return None;
        };
        Some(CallPattern {
            name: file_name(program).into(),
            args: args.clone(),
        })
    }

    /// A pattern without a query takes any.
    pub(super) fn takes_request(&self, at: &Service, asked_method: &str, asked: &str) -> bool {
        let Target::Http {
            method,
            service,
            path,
        } = &self.target
        else {
            return false;
        };
        let asked = asked
            .split_once('?')
            .filter(|_| !path.contains('?'))
            .map_or(asked, |(path, _)| path);
        service == at
            && method
                .as_ref()
                .is_none_or(|it| it.eq_ignore_ascii_case(asked_method))
            && (path.is_empty() || matches(path, asked))
    }
}
