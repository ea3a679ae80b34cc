//! PostgreSQL's configuration, as its files and the command line give it.
//!
//! The agent's own settings are in postgresql.auto.conf. `ocfkit.managed` lists them,
//! `ocfkit.written` has their checksums, and a value of the administrator's that one displaces
//! waits in `ocfkit.was_NAME`. Being settings themselves, all three survive ALTER SYSTEM.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::migrate;

const MANAGED: &str = "ocfkit.managed";
const WRITTEN: &str = "ocfkit.written";
pub const DISPLACED: &str = "ocfkit.was_";
/// Any role can read such a setting, so a later line hides what may be a password.
pub const HIDDEN: &str = "hidden";

/// It stands before a line that kept the server from reading its configuration.
pub const DISABLED: &str = "#ocfkit disabled this mistake: ";

/// Each of these ends recovery when it is reached.
pub const TARGETS: [&str; 5] = [
    "recovery_target",
    "recovery_target_lsn",
    "recovery_target_name",
    "recovery_target_time",
    "recovery_target_xid",
];

/// A setting that a standby needs at least as high as its primary had it.
#[derive(Clone, Copy)]
pub struct Limit {
    pub name: &'static str,
    pub name_in_controldata: &'static str,
    default: u32,
}

pub const LIMITS: [Limit; 5] = [
    Limit {
        name: "max_connections",
        name_in_controldata: "max_connections",
        default: 100,
    },
    Limit {
        name: "max_worker_processes",
        name_in_controldata: "max_worker_processes",
        default: 8,
    },
    Limit {
        name: "max_wal_senders",
        name_in_controldata: "max_wal_senders",
        default: 10,
    },
    Limit {
        name: "max_prepared_transactions",
        name_in_controldata: "max_prepared_xacts",
        default: 0,
    },
    Limit {
        name: "max_locks_per_transaction",
        name_in_controldata: "max_locks_per_xact",
        default: 64,
    },
];

/// The name of a setting and its new value. `None` hands it back to the administrator.
pub type Change = (&'static str, Option<String>);

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub name: String,
    pub value: String,
    /// The file and line; `None` for the command line, which overrides every file.
    pub origin: Option<(PathBuf, usize)>,
}

/// The administrator's settings, in the order in which they take effect.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub settings: Vec<Setting>,
    pub files: Vec<PathBuf>,
    /// Those of `include_dir`.
    pub dirs: Vec<PathBuf>,
    /// The first line that the agent has disabled.
    pub disabled: Option<(PathBuf, usize)>,
}

impl Setting {
    pub fn is_off(&self) -> bool {
        let value = self.value.to_lowercase();
        let abbreviates = |word: &str| !value.is_empty() && word.starts_with(&value);
        matches!(&*value, "of" | "off" | "0") || abbreviates("false") || abbreviates("no")
    }

    /// Whether it is 0, in whatever unit.
    pub fn is_zero(&self) -> bool {
        self.value
            .trim_end_matches(|c: char| c.is_alphabetic() || c == ' ')
            .parse()
            == Ok(0.0)
    }

    pub fn location(&self) -> String {
        match &self.origin {
            Some((file, line)) => format!("{}:{line}", file.display()),
            None => "start_opts".into(),
        }
    }
}

impl Config {
    pub fn get(&self, name: &str) -> Option<&Setting> {
        self.settings.iter().rfind(|setting| setting.name == name)
    }

    /// The value, unless it is unset or empty.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.get(name)
            .map(|setting| &*setting.value)
            .filter(|value| !value.is_empty())
    }

    pub fn limits(&self) -> [u32; 5] {
        LIMITS.map(|limit| {
            self.value(limit.name)
                .and_then(|value| value.parse().ok())
                .unwrap_or(limit.default)
        })
    }
}

/// The limits that are lower than needed, each as `name=needed`.
pub fn shortfalls(values: [u32; 5], needed: [u32; 5]) -> Vec<String> {
    let mut shortfalls = Vec::new();
    for (index, limit) in LIMITS.iter().enumerate() {
        if values[index] < needed[index] {
            shortfalls.push(format!("{}={}", limit.name, needed[index]));
        }
    }
    shortfalls
}

/// Whether a commit with this synchronous_commit waits for a standby's disk.
pub fn waits_for_standby(value: &str) -> bool {
    ["on", "true", "yes", "1", "remote_apply"].contains(&&*value.to_lowercase())
}

/// An archive_command or a restore_command for the file `name` at `path`.
pub fn fill_placeholders(command: &str, name: &str, path: &str) -> String {
    // No file is older than this, so a command that cleans up removes none.
    let oldest = "0".repeat(24);
    let fill = |part: &str| {
        part.replace("%f", name)
            .replace("%p", path)
            .replace("%r", &oldest)
    };
    command.split("%%").map(fill).collect::<Vec<_>>().join("%")
}

/// The FNV-1a hash. It is part of slot names and of stored files, so it must never change.
pub fn checksum(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |sum, byte| {
        (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}

fn signature(name: &str, value: &str) -> String {
    format!("{:06x}", checksum(&format!("{name}={value}")) >> 8)
}

/// A value in a configuration file or in a connection string.
pub fn quote(text: &str) -> String {
    format!(
        "'{}'",
        text.replace('\\', r"\\")
            .replace('\'', r"\'")
            .replace('\n', r"\n")
    )
}

/// The name, in lower case, and the value on a line of a configuration file.
pub fn parse_line(line: &[u8]) -> Option<(String, String)> {
    let line = String::from_utf8_lossy(line);
    let line = line.trim_start();
    let (name, rest) = line.split_at(line.find(['=', ' ', '\t', '\'', '#'])?);
    if name.is_empty() {
        return None;
    }
    let rest = rest.trim_start().trim_start_matches('=').trim_start();
    let value = match rest.strip_prefix('\'') {
        Some(after_quote) => unquote(after_quote)?,
        None => rest
            .chars()
            .take_while(|c| !c.is_whitespace() && *c != '#')
            .collect(),
    };
    Some((name.to_lowercase(), value))
}

/// Reads a value up to its closing quote, if it has one.
fn unquote(after_quote: &str) -> Option<String> {
    let mut chars = after_quote.chars().peekable();
    let mut value = String::new();
    loop {
        let character = match chars.next()? {
            '\'' if chars.next_if_eq(&'\'').is_none() => return Some(value),
            '\\' => match chars.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            },
            other => other,
        };
        value.push(character);
    }
}

/// The settings among the server's arguments.
pub fn parse_options(words: &[String]) -> Vec<Setting> {
    let mut words = words.iter();
    let mut settings = Vec::new();
    while let Some(word) = words.next() {
        let Some((flag, attached)) = word.split_at_checked(2) else {
            continue;
        };
        let mut argument = || {
            if attached.is_empty() {
                words.next().map_or("", String::as_str)
            } else {
                attached
            }
        };
        let pair = match flag {
            "-c" | "--" => argument().split_once('='),
            "-N" => Some(("max_connections", argument())),
            "-p" => Some(("port", argument())),
            "-h" => Some(("listen_addresses", argument())),
            "-i" => Some(("listen_addresses", "*")),
            "-F" => Some(("fsync", "off")),
            _ => None,
        };
        if let Some((name, value)) = pair {
            settings.push(Setting {
                name: name.to_lowercase().replace('-', "_"),
                value: value.into(),
                origin: None,
            });
        }
    }
    settings
}

/// The file with the mask for primary_conninfo, if a password in that is yet to be displaced.
///
/// On a reload the server logs every value of a setting that is new to it, also one that a later
/// line overrides.
pub fn mask_password_in_advance(auto_conf: &[u8]) -> Option<Vec<u8>> {
    let mask = format!("{DISPLACED}primary_conninfo");
    let settings: Vec<(String, String)> = auto_conf
        .split(|&byte| byte == b'\n')
        .filter_map(parse_line)
        .collect();
    let is_secret = |(name, value): &(String, String)| {
        name == "primary_conninfo" && (value.contains("password") || value.contains('@'))
    };
    let is_masked = settings.iter().any(|(name, _)| *name == mask);
    (settings.iter().any(is_secret) && !is_masked)
        .then(|| [auto_conf, format!("\n{mask} = '{HIDDEN}'\n").as_bytes()].concat())
}

/// postgresql.auto.conf, taken apart. The lines stay bytes, so that text in any encoding comes
/// through.
pub struct AutoConf {
    /// The administrator's lines, the displaced ones included, with their numbers.
    pub theirs: Vec<(usize, Vec<u8>)>,
    /// The agent's settings.
    ours: BTreeMap<String, String>,
}

impl AutoConf {
    pub fn parse(bytes: &[u8]) -> Self {
        let lines: Vec<&[u8]> = bytes.split_inclusive(|&byte| byte == b'\n').collect();
        let parsed: Vec<(String, String)> = lines
            .iter()
            .map(|line| parse_line(line).unwrap_or_default())
            .collect();
        let last = |wanted: &str| {
            parsed
                .iter()
                .rfind(|(name, _)| name == wanted)
                .map(|(_, value)| value)
        };
        // A value without our checksum was put in the place of ours, as ALTER SYSTEM does.
        let checksums = last(WRITTEN).map(String::as_str);
        let is_ours = |name: &str, value: &str| {
            migrate::is_written_by_agent(checksums, &signature(name, value))
        };
        let managed: Vec<&str> = last(MANAGED)
            .map(|list| list.split_terminator(',').collect())
            .unwrap_or_default();
        let mut theirs = Vec::new();
        let mut ours = BTreeMap::new();
        for ((number, line), (name, value)) in (1..).zip(lines).zip(&parsed) {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            match name.strip_prefix(DISPLACED) {
                Some(name) if value != HIDDEN && last(name).is_some() => {
                    theirs.push((number, line.trim_ascii_start()[DISPLACED.len()..].into()))
                }
                Some(_) => {}
                None if name == MANAGED || name == WRITTEN => {}
                None if managed.contains(&&**name) && is_ours(name, value) => {
                    ours.insert(name.clone(), value.clone());
                }
                None => theirs.push((number, line.into())),
            }
        }
        Self { theirs, ours }
    }

    /// The whole file, with these changes to the agent's settings.
    pub fn apply(mut self, changes: &[Change]) -> Vec<u8> {
        for (name, value) in changes {
            match value {
                Some(value) => self.ours.insert((*name).into(), value.clone()),
                None => self.ours.remove(*name),
            };
        }
        let mut bytes = Vec::new();
        let mut masks = BTreeMap::new();
        for (_, line) in &self.theirs {
            match parse_line(line).filter(|(name, _)| self.ours.contains_key(name)) {
                Some((name, _)) => {
                    bytes.extend([DISPLACED.as_bytes(), line.trim_ascii_start(), b"\n"].concat());
                    masks.insert(format!("{DISPLACED}{name}"), HIDDEN.to_owned());
                }
                None => bytes.extend([line, &b"\n"[..]].concat()),
            }
        }
        let sums: String = self
            .ours
            .iter()
            .map(|(name, value)| format!(" {}", signature(name, value)))
            .collect();
        let managed: Vec<&str> = self.ours.keys().map(String::as_str).collect();
        let lists = [
            (MANAGED.to_owned(), managed.join(",")),
            (WRITTEN.to_owned(), format!("version=1{sums}")),
        ];
        for (name, value) in masks.into_iter().chain(self.ours).chain(lists) {
            bytes.extend(format!("{name} = {}\n", quote(&value)).bytes());
        }
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(text: &str, name: &'static str, value: Option<&str>) -> String {
        String::from_utf8(
            AutoConf::parse(text.as_bytes()).apply(&[(name, value.map(String::from))]),
        )
        .unwrap()
    }

    const NOTHING_MANAGED: &str = "ocfkit.managed = ''\nocfkit.written = 'version=1'\n";

    #[test]
    fn lines_are_read_as_the_server_reads_them() {
        for line in [
            "Work_Mem='it''s #1' # note\r\n",
            "\twork_mem  'it\\'s #1'",
            "work_mem = 'it''s #1'",
        ] {
            assert_eq!(
                parse_line(line.as_bytes()),
                Some(("work_mem".into(), "it's #1".into())),
                "{line}"
            );
        }
        assert_eq!(
            parse_line(b"fsync off#on\r"),
            Some(("fsync".into(), "off".into()))
        );
        assert_eq!(
            [&b"#fsync = off"[..], b"\r\n", b"a = 'open"].map(parse_line),
            [None, None, None]
        );
        let words = [
            "-c",
            "A=1",
            "--hot-standby=off",
            "-cb=2",
            "-N",
            "7",
            "-F",
            "-",
        ]
        .map(String::from);
        let pairs: Vec<_> = parse_options(&words)
            .iter()
            .map(|setting| format!("{}={}", setting.name, setting.value))
            .collect();
        assert_eq!(
            pairs,
            [
                "a=1",
                "hot_standby=off",
                "b=2",
                "max_connections=7",
                "fsync=off"
            ]
        );
    }

    #[test]
    fn the_administrators_value_comes_back() {
        let theirs = "# a comment\nwork_mem = '8MB'\nprimary_conninfo='host=vip'\n";
        let first = apply(theirs, "primary_conninfo", Some("host='a'\n\\"));
        let expected = "ocfkit.was_primary_conninfo='host=vip'\nocfkit.was_primary_conninfo = 'hidden'\n\
                        primary_conninfo = 'host=\\'a\\'\\n\\\\'\n";
        assert!(first.contains(expected), "{first}");
        assert_eq!(apply(&first, "work_mem", None), first);
        let second = apply(&first, "primary_conninfo", Some(""));
        assert_eq!(
            apply(&second, "primary_conninfo", None),
            format!("{theirs}{NOTHING_MANAGED}")
        );
    }

    #[test]
    fn alter_system_on_a_managed_setting_is_not_lost() {
        let managed = apply("restore_command = 'old'\n", "restore_command", Some(""));
        let set = managed.replace("\nrestore_command = ''\n", "\n") + "restore_command = 'new'\n";
        let handed_back = apply(
            &apply(&set, "restore_command", Some("")),
            "restore_command",
            None,
        );
        assert_eq!(
            handed_back,
            format!("restore_command = 'old'\nrestore_command = 'new'\n{NOTHING_MANAGED}")
        );
        let reset = managed.replace("\nrestore_command = ''\n", "\n");
        assert_eq!(apply(&reset, "restore_command", None), NOTHING_MANAGED);
    }

    #[test]
    fn bytes_of_any_encoding_come_through() {
        assert!(
            AutoConf::parse(b"a = '\xe9'\r\n")
                .apply(&[])
                .starts_with(b"a = '\xe9'\r\n")
        );
    }
}
