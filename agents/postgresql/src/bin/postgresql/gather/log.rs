//! Why the server has gone, in its own words.

use std::fs;

use super::config;
use super::notes::tail;
use crate::site::Site;

/// The agent writes this to the log before each start, so that no earlier error is taken for the cause.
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

/// The severity and the message of a line in the plain, CSV or JSON format.
fn entry(line: &str) -> Option<(&'static str, String)> {
    let json = serde_json::from_str::<serde_json::Value>(line).ok();
    ["PANIC", "FATAL", "LOG"].into_iter().find_map(|severity| {
        let message = match &json {
            Some(json) => json["message"]
                .as_str()
                .filter(|_| json["error_severity"] == severity)?
                .into(),
            None => line
                .split_once(&format!("{severity}:  "))
                .map(|(_, message)| message.trim().into())
                .or_else(|| {
                    let quoted = line
                        .split_once(&format!(",{severity},"))?
                        .1
                        .split_once(",\"")?
                        .1
                        .replace("\"\"", "\0");
                    Some(quoted.split('"').next()?.replace('\0', "\""))
                })?,
        };
        Some((severity, message))
    })
}

pub fn cause(log: &str) -> Option<String> {
    let entries: Vec<(&str, String)> = log.lines().filter_map(entry).collect();
    let is_cause = |(severity, message): &(&str, String)| {
        (*severity != "LOG" && !HARMLESS.iter().any(|start| message.starts_with(start)))
            || message.contains("was terminated by signal")
    };
    let last = entries
        .iter()
        .position(|(severity, _)| *severity == "PANIC")
        .or(entries.iter().rposition(is_cause))?;
    let is_summary = SUMMARIES
        .iter()
        .any(|words| entries[last].1.contains(words));
    Some(
        entries[last.saturating_sub(usize::from(is_summary))]
            .1
            .clone(),
    )
}

pub fn complaint(site: Site) -> Option<String> {
    let own = site.log_file();
    let config = config::read(site).unwrap_or_default();
    let collected_in = site
        .data()
        .join(config.value("log_directory").unwrap_or("log"));
    let read = || {
        let text = tail(&own);
        let text = text.rsplit(LAUNCH_LINE).next().unwrap_or_default();
        // With logging_collector, all but the first lines go to files of the server's choice.
        let newest = || {
            let files = fs::read_dir(&collected_in).ok()?.flatten();
            let since = own.metadata().ok()?.modified().ok()? - std::time::Duration::from_secs(1);
            let mut recent: Vec<_> = files
                .filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path())))
                .collect();
            recent.sort();
            recent
                .iter()
                .rev()
                .take_while(|(time, _)| *time >= since)
                .find_map(|(_, path)| cause(&tail(path)))
        };
        let is_collected = config
            .get("logging_collector")
            .is_some_and(|setting| !setting.is_off());
        // In another language the severities are translated too.
        let last_line = || {
            text.lines()
                .rfind(|line| !line.trim().is_empty())
                .map(String::from)
        };
        cause(text)
            .or_else(|| is_collected.then(newest)?)
            .or_else(last_line)
    };
    let cause = site.as_owner(read).ok()??;
    Some(format!("{cause}; see {}", site.log_file().display()))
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
