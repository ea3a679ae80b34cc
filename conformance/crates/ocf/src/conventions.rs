//! The constants and spellings that agents and Pacemaker agree on.

use std::time::Duration;

use ocfkit_source::text::floor_char_boundary;

use crate::{Pacemaker, ReleaseChange};

pub const DEFAULT_ROOT: &str = "/usr/lib/ocf";
pub const EXIT_REASON_PREFIX: &str = "ocf-exit-reason:";
/// What Pacemaker can be told to do when an operation fails.
pub const ON_FAIL: [&str; 8] = [
    "ignore",
    "block",
    "stop",
    "restart",
    "standby",
    "fence",
    "demote",
    "restart-container",
];
/// What Pacemaker allows an action whose timeout is not configured.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);

/// A boolean in any spelling that Pacemaker or the shell library takes.
pub fn parse_boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "on" | "1" | "ja" => Some(true),
        "false" | "no" | "n" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// Whether a role, by its old or new name, is the promoted one. `None` if it is no role.
pub fn role_is_promoted(role: &str) -> Option<bool> {
    match role.to_ascii_lowercase().as_str() {
        "promoted" | "master" => Some(true),
        "unpromoted" | "slave" | "started" | "stopped" => Some(false),
        _ => None,
    }
}

/// The exit reason as Pacemaker extracts it: the last one, to the end of its line or its limit.
pub fn exit_reason(stderr: &str, pacemaker: Pacemaker) -> Option<String> {
    let (_, rest) = stderr.rsplit_once(EXIT_REASON_PREFIX)?;
    let line = rest.split('\n').next()?;
    let max_bytes = if pacemaker.has(ReleaseChange::WholeExitReason) {
        usize::MAX
    } else {
        128
    };
    Some(line[..floor_char_boundary(line, max_bytes)].into())
}

/// Whether a parameter belongs to Pacemaker or the shell library, so that no agent declares it.
pub fn is_reserved_parameter(name: &str) -> bool {
    name.starts_with("CRM_meta_")
        || matches!(
            name,
            "crm_feature_set" | "trace_ra" | "trace_file" | "trace_dir" | "OCF_CHECK_LEVEL"
        )
}

/// Whether a parameter's name suggests that its value is a secret.
pub fn is_secret_name(name: &str) -> bool {
    const SECRET_PARTS: [&str; 8] = [
        "passw",
        "passphrase",
        "secret",
        "token",
        "apikey",
        "api_key",
        "access_key",
        "credential",
    ];
    /// These count only as whole words, since `bypass` is no secret.
    const SECRET_WORDS: [&str; 3] = ["pass", "pw", "pwd"];
    /// A name such as `password_file` is about a secret, and does not hold one.
    const HARMLESS_ENDINGS: [&str; 11] = [
        "file", "path", "dir", "script", "cmd", "command", "timeout", "url", "name", "id", "type",
    ];

    let name = name.to_ascii_lowercase();
    let mentions_secret = SECRET_PARTS.iter().any(|part| name.contains(part))
        || name
            .split(['_', '-', '.'])
            .any(|word| SECRET_WORDS.contains(&word));
    mentions_secret && !HARMLESS_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_exit_reason_wins_even_mid_line() {
        let old = Pacemaker::nearest("3.0.1");
        let new = Pacemaker::nearest("3.0.2");
        assert_eq!(
            exit_reason("ocf-exit-reason:a\nx ocf-exit-reason:b\nc", old).as_deref(),
            Some("b")
        );
        assert_eq!(exit_reason("nothing", old), None);
        let long = format!("ocf-exit-reason:x{}", "é".repeat(99));
        assert_eq!(exit_reason(&long, old).unwrap().len(), 127);
        assert_eq!(exit_reason(&long, new).unwrap().len(), 199);
    }

    #[test]
    fn secrets_are_told_from_their_locations() {
        for name in ["password", "test_passwd", "DB_PASS", "auth-token"] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["password_file", "passive", "token_timeout", "bypass"] {
            assert!(!is_secret_name(name), "{name}");
        }
    }
}
