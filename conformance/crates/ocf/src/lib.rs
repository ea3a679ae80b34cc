//! The OCF standard and Pacemaker's reading of it, as plain data.

mod action;
mod code;
pub mod duration;
mod escapes;
mod fault;
pub mod metadata;
mod mode;
pub mod pacemaker;
pub mod reaction;
pub mod secrets;
mod state;

pub use action::{Action, Op};
pub use code::Code;
pub use fault::Fault;
pub use mode::CloneMode;
pub use pacemaker::{Lack, NameScope, Pacemaker, ReleaseChange};
pub use state::State;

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
pub const DEFAULT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(20);

/// A boolean in any spelling that Pacemaker or the shell library takes.
pub fn boolean(text: &str) -> Option<bool> {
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
    let limit = if pacemaker.has(ReleaseChange::WholeExitReason) {
        usize::MAX
    } else {
        128
    };
    Some(line[..ocfkit_source::text::floor_char_boundary(line, limit)].into())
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
    let name = name.to_ascii_lowercase();
    let words: Vec<&str> = name.split(['_', '-', '.']).collect();
    let points_elsewhere = [
        "file", "path", "dir", "script", "cmd", "command", "timeout", "url", "name", "id", "type",
    ];
    let secret = [
        "passw",
        "passphrase",
        "secret",
        "token",
        "apikey",
        "api_key",
        "access_key",
        "credential",
    ];
    (secret.iter().any(|part| name.contains(part))
        || words
            .iter()
            .any(|word| matches!(*word, "pass" | "pw" | "pwd")))
        && !points_elsewhere.iter().any(|end| name.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_exit_reason_wins_even_mid_line() {
        let [old, new] = ["3.0.1", "3.0.2"].map(Pacemaker::nearest);
        assert_eq!(
            exit_reason("ocf-exit-reason:a\nx ocf-exit-reason:b\nc", old).as_deref(),
            Some("b")
        );
        assert_eq!(exit_reason("nothing", old), None);
        let long = format!("ocf-exit-reason:x{}", "é".repeat(99));
        assert_eq!(
            [old, new].map(|it| exit_reason(&long, it).unwrap().len()),
            [127, 199]
        );
    }

    #[test]
    fn secrets_are_told_from_their_locations() {
        assert!(
            ["password", "test_passwd", "DB_PASS", "auth-token"]
                .into_iter()
                .all(is_secret_name)
        );
        assert!(
            !["password_file", "passive", "token_timeout", "bypass"]
                .into_iter()
                .any(is_secret_name)
        );
    }
}
