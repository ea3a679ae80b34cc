//! Mistakes in the configuration files, which a running server shows only at its next reload or
//! start.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use ocf_sdk::Result;
use ocfkit_pg_core::model::ConfigCheck;
use ocfkit_pg_core::model::config::checksum;
use serde::Deserialize;

use super::config;
use crate::local_node::LocalNode;
use crate::sql;

/// The server says this of a bad value, and of a good one that needs a restart. Neither stops a
/// reload.
const NOT_APPLIED: &str = "setting could not be applied";

/// A row of pg_file_settings with an error.
#[derive(Deserialize)]
pub struct Mistake {
    pub file: PathBuf,
    pub line: usize,
    name: Option<String>,
    error: String,
}

impl Mistake {
    /// Whether the server applies nothing at all while this is there.
    pub fn blocks_reload(&self) -> bool {
        self.error != NOT_APPLIED
    }

    pub fn describe(&self) -> String {
        let cause = if self.blocks_reload() {
            &self.error
        } else {
            "invalid value for"
        };
        let name = self
            .name
            .as_ref()
            .map(|name| format!(" {name}"))
            .unwrap_or_default();
        format!("{}:{}: {cause}{name}", self.file.display(), self.line)
    }
}

pub fn in_settings(local: LocalNode) -> Result<Vec<Mistake>> {
    // The first look marks, for this session, the settings that only wait for a restart.
    let query = format!(
        "SELECT count(*) FROM pg_file_settings;
        SELECT coalesce(json_agg(mistake), '[]') FROM (
            SELECT sourcefile AS file, sourceline AS line, name, error FROM pg_file_settings
            WHERE error IS NOT NULL AND sourcefile IS NOT NULL
            AND (error <> '{NOT_APPLIED}' OR lower(name) NOT IN (SELECT lower(name) FROM pg_settings WHERE pending_restart))
        ) mistake"
    );
    let [json] = sql::row(local, &query)?;
    Ok(serde_json::from_str(&json)?)
}

fn stamp(files: &[PathBuf]) -> u32 {
    let state = |file: &PathBuf| {
        file.metadata().ok().map(|metadata| {
            (
                metadata.ino(),
                metadata.len(),
                metadata.ctime(),
                metadata.ctime_nsec(),
            )
        })
    };
    let states: Vec<_> = files.iter().map(state).collect();
    checksum(&format!("{states:?}"))
}

pub fn check_config(local: LocalNode, last: &ConfigCheck) -> Result<ConfigCheck> {
    if !last.files.is_empty() && stamp(&last.files) == last.stamp {
        return Ok(last.clone());
    }
    let config = config::read(local)?;
    let [hba_file] = sql::row(local, "SHOW hba_file")?;
    let files = [config.files, config.dirs, vec![hba_file.clone().into()]].concat();
    // Taken first, so that a change in the meantime is looked at again.
    let stamp = stamp(&files);

    // The server's words for a bad rule may quote a password.
    let [bad_rule] = sql::row(
        local,
        "SELECT min(line_number) FROM pg_hba_file_rules WHERE error IS NOT NULL",
    )?;
    let in_rules = (!bad_rule.is_empty()).then(|| format!("{hba_file}:{bad_rule}: invalid rule"));
    let fatal = in_settings(local)?
        .first()
        .map(Mistake::describe)
        .or(in_rules);
    let mistake = match (fatal, config.disabled) {
        (Some(mistake), _) => Some(format!(
            "the server would not start with its configuration: {mistake}"
        )),
        (None, Some((file, line))) => Some(format!(
            "a mistake in the configuration was disabled; mend or remove {}:{line}",
            file.display()
        )),
        (None, None) => None,
    };
    Ok(ConfigCheck {
        files,
        stamp,
        mistake,
    })
}
