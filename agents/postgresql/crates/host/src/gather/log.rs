//! Why the server has gone, in its own words.

use std::path::Path;
use std::time::Duration;

use super::config;
use crate::file_io::{readable_entries, tail};
use crate::local_node::LocalNode;

/// The agent writes this to the log before each start, so that no earlier error is taken for the
/// cause.
pub const LAUNCH_LINE: &str = "ocfkit: starting the server\n";

/// Of clients and of the WAL receiver, none of which ends the server.
const HARMLESS: [&str; 5] = [
    "the database system is ",
    "terminating ",
    "could not connect to the primary",
    "could not receive data",
    "could not start WAL",
];
/// These only sum up the message before them.
const SUMMARIES: [&str; 4] = [
    "contains errors",
    "could not create any ",
    "could not load ",
    "no socket created",
];

/// One line of the server's log.
struct LogEntry {
    severity: &'static str,
    message: String,
}

impl LogEntry {
    /// Reads the plain, CSV or JSON format.
    fn parse(line: &str) -> Option<Self> {
        let json = serde_json::from_str::<serde_json::Value>(line).ok();
        ["PANIC", "FATAL", "LOG"].into_iter().find_map(|severity| {
            let message = match &json {
                Some(json) if json["error_severity"] == severity => {
                    json["message"].as_str()?.into()
                }
                Some(_) => return None,
                None => plain_message(line, severity).or_else(|| csv_message(line, severity))?,
            };
            Some(Self { severity, message })
        })
    }

    fn can_end_server(&self) -> bool {
        let is_harmless = HARMLESS.iter().any(|start| self.message.starts_with(start));
        (self.severity != "LOG" && !is_harmless)
            || self.message.contains("was terminated by signal")
    }

    fn is_summary(&self) -> bool {
        SUMMARIES.iter().any(|words| self.message.contains(words))
    }
}

fn plain_message(line: &str, severity: &str) -> Option<String> {
    let (_, message) = line.split_once(&format!("{severity}:  "))?;
    Some(message.trim().into())
}

fn csv_message(line: &str, severity: &str) -> Option<String> {
    let (_, later_fields) = line.split_once(&format!(",{severity},"))?;
    let (_, after_quote) = later_fields.split_once(",\"")?;
    // A doubled quote is put out of the way, so that the next one ends the message.
    let masked = after_quote.replace("\"\"", "\0");
    Some(masked.split('"').next()?.replace('\0', "\""))
}

/// The message in a log that best explains why the server ended.
pub fn cause(log: &str) -> Option<String> {
    let entries: Vec<LogEntry> = log.lines().filter_map(LogEntry::parse).collect();
    let first_panic = entries.iter().position(|entry| entry.severity == "PANIC");
    let mut index = first_panic.or(entries.iter().rposition(LogEntry::can_end_server))?;
    if entries[index].is_summary() {
        index = index.saturating_sub(1);
    }
    Some(entries[index].message.clone())
}

pub fn complaint(local: LocalNode) -> Option<String> {
    let log_file = local.log_file();
    let config = config::read(local).unwrap_or_default();
    let collector_dir = local
        .data_dir()
        .join(config.value("log_directory").unwrap_or("log"));
    let has_collector = config
        .get("logging_collector")
        .is_some_and(|setting| !setting.is_off());
    let collector_dir = has_collector.then_some(&*collector_dir);
    let cause = local
        .as_owner(|| read_cause(&log_file, collector_dir))
        .ok()??;
    Some(format!("{cause}; see {}", log_file.display()))
}

fn read_cause(log_file: &Path, collector_dir: Option<&Path>) -> Option<String> {
    let text = tail(log_file);
    let since_launch = text.rsplit(LAUNCH_LINE).next().unwrap_or_default();
    // In another language the severities are translated too.
    let last_line = || {
        since_launch
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .map(String::from)
    };
    cause(since_launch)
        .or_else(|| read_collected_cause(log_file, collector_dir?))
        .or_else(last_line)
}

/// With logging_collector, all but the first lines go to files of the server's choice.
fn read_collected_cause(log_file: &Path, collector_dir: &Path) -> Option<String> {
    let since = log_file.metadata().ok()?.modified().ok()? - Duration::from_secs(1);
    let mut recent = Vec::new();
    for entry in readable_entries(collector_dir) {
        if let Ok(modified) = entry.metadata().and_then(|metadata| metadata.modified())
            && modified >= since
        {
            recent.push((modified, entry.path()));
        }
    }
    recent.sort();
    recent.iter().rev().find_map(|(_, path)| cause(&tail(path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_found_in_each_format() {
        let logs = [
            "[1] FATAL:  the \"cause\"\n[2] FATAL:  the database system is starting up\n[3] LOG:  aborting",
            "[1] LOG:  the \"cause\"\n[1] FATAL:  configuration file \"a\" contains errors",
            "[1] PANIC:  the \"cause\"\n[2] LOG:  startup process (PID 1) was terminated by signal 6",
            "2026-01-01,,,1,,a.b,2,,2026,,0,FATAL,XX000,\"the \"\"cause\"\"\",,,,\"\"",
            r#"{"error_severity":"FATAL","message":"the \"cause\""}"#,
        ];
        assert_eq!(
            logs.map(cause),
            [0; 5].map(|_| Some("the \"cause\"".into()))
        );
    }
}
