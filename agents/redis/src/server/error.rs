//! The ways in which asking the server fails.

use std::fmt;

use redis::RedisError;

/// Why the server gives no answer.
#[derive(Debug)]
pub enum ServerError {
    /// A script or a function runs for long.
    Blocked,
    TooManyClients,
    /// It does not accept the agent's user or password.
    Denied(String),
    Hung,
    /// It has answered with an error of another kind.
    Refused(String),
    Other(String),
}

impl fmt::Display for ServerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blocked => f.write_str("a script blocks the server"),
            Self::TooManyClients => f.write_str("the server has no connections left"),
            Self::Denied(reason) => write!(
                f,
                "the server refuses the agent; see username and password: {reason}"
            ),
            Self::Hung => f.write_str("the server is hung: it does not answer"),
            Self::Refused(reason) => write!(f, "the server answers: {reason}"),
            Self::Other(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for ServerError {}

impl From<RedisError> for ServerError {
    fn from(error: RedisError) -> Self {
        let detail = error.detail().unwrap_or_default();
        match error.code() {
            Some("BUSY") => Self::Blocked,
            Some("NOAUTH" | "NOPERM" | "WRONGPASS") => Self::Denied(detail.into()),
            _ if detail.starts_with("max number of clients") => Self::TooManyClients,
            Some(code) => Self::Refused(format!("{code} {detail}")),
            _ if error.is_timeout() => Self::Hung,
            _ => Self::Other(format!("cannot ask the server: {error}")),
        }
    }
}
