//! The settings that the agent keeps in postgresql.auto.conf.
//!
//! `ocfkit.managed` lists them, and a value of the administrator's that one displaces waits in
//! `ocfkit.was_NAME`. Being settings themselves, both survive ALTER SYSTEM.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, fchown};
use std::path::Path;

use ocf_sdk::{Context, Explain, Result};

use crate::Postgres;
use crate::client::literal;

const MANAGED: &str = "ocfkit.managed";
const DISPLACED: &str = "ocfkit.was_";

/// Any role can read such a setting, so a later line hides what may be a password.
const HIDDEN: &str = "hidden";

/// `None` hands a setting back to the administrator.
pub type Change<'a> = (&'a str, Option<String>);

/// A value in a configuration file or in a connection string.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n"))
}

fn name_of(line: &str) -> String {
    line.trim_start().split(['=', ' ', '\t']).next().unwrap_or_default().to_lowercase()
}

fn apply(text: &str, changes: &[Change]) -> String {
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    let listed: String = lines.extract_if(.., |line| name_of(line) == MANAGED).collect();
    let mut managed: BTreeSet<&str> = listed.split('\'').nth(1).unwrap_or_default().split_terminator(',').collect();
    for (name, value) in changes {
        let displaced = format!("{DISPLACED}{name}");
        let mask = format!("{displaced} = '{HIDDEN}'");
        if managed.remove(name) {
            lines.retain(|line| name_of(line) != *name && *line != mask);
            lines
                .iter_mut()
                .filter(|line| name_of(line) == displaced)
                .for_each(|line| *line = line.trim_start()[DISPLACED.len()..].into());
        }
        if let Some(value) = value {
            lines
                .iter_mut()
                .filter(|line| name_of(line) == *name)
                .for_each(|line| *line = format!("{DISPLACED}{}", line.trim_start()));
            lines.extend(lines.iter().any(|line| name_of(line) == displaced).then_some(mask));
            lines.push(format!("{name} = {}", quoted(value)));
            managed.insert(name);
        }
    }
    lines.push(format!("{MANAGED} = '{}'", managed.into_iter().collect::<Vec<_>>().join(",")));
    lines.join("\n") + "\n"
}

impl Postgres {
    /// Changes the file. A running server must then be told to reload.
    pub fn configure(&self, changes: &[Change]) -> Result {
        let path = self.data().join("postgresql.auto.conf");
        let old = self.read_owned(&path)?.unwrap_or_default();
        // Each byte stands for one character, so that text in any encoding comes through.
        let as_chars = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
        let changes: Vec<Change> = changes
            .iter()
            .map(|(name, value)| (*name, value.as_ref().map(|value| as_chars(value.as_bytes()))))
            .collect();
        let new: Vec<u8> = apply(&as_chars(&old), &changes).chars().map(|c| c as u8).collect();
        if new == old { Ok(()) } else { self.write_owned(&path, &new) }
    }

    /// What the administrator's files say about settings that the agent may have displaced.
    pub fn administrators<const N: usize>(&self, cx: &Context, names: [&str; N]) -> Result<[String; N]> {
        let value = |name: &str| {
            let (name, displaced) = (literal(name), literal(&format!("{DISPLACED}{name}")));
            format!(
                "(SELECT setting FROM files WHERE (name = {displaced} AND setting <> '{HIDDEN}') OR (name = {name} \
                 AND NOT (
                    sourcefile LIKE '%/postgresql.auto.conf'
                    AND EXISTS (SELECT FROM files WHERE name = '{MANAGED}' AND {name} = ANY(string_to_array(setting, \
                 ',')))
                )) ORDER BY seqno DESC LIMIT 1)"
            )
        };
        self.row(cx, &format!("WITH files AS (SELECT * FROM pg_file_settings) SELECT {}", names.map(value).join(", ")))
    }

    /// Reads a file that the server's user controls, without following a link that they may have put there.
    pub fn read_owned(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        match fs::File::options()
            .read(true)
            .custom_flags(nix::libc::O_NOFOLLOW)
            .open(path)
            .and_then(|mut file| std::io::Read::read_to_end(&mut file, &mut bytes))
        {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            other => other.map(|_| Some(bytes)).explain(format_args!("cannot read {}", path.display())),
        }
    }

    /// Replaces a file durably and all at once, for the server's user alone.
    pub fn write_owned(&self, path: &Path, bytes: &[u8]) -> Result {
        let (owner, draft) = (self.owner()?, path.with_added_extension("ocfkit"));
        let write = || {
            let _ = fs::remove_file(&draft);
            let mut file = fs::File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
            fchown(&file, Some(owner.uid.as_raw()), Some(owner.gid.as_raw()))?;
            file.write_all(bytes)?;
            file.sync_all()?;
            fs::rename(&draft, path)?;
            fs::File::open(path.parent().unwrap_or(path))?.sync_all()
        };
        write().explain(format_args!("cannot write {}", path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_administrators_value_comes_back() {
        let theirs = "# a comment\nwork_mem = '8MB'\nprimary_conninfo='host=vip'\n";
        let first = apply(theirs, &[("primary_conninfo", Some("host='a'\n\\".into()))]);
        assert!(
            first.contains(
                "ocfkit.was_primary_conninfo='host=vip'\nocfkit.was_primary_conninfo = 'hidden'\nprimary_conninfo = \
                 'host=\\'a\\'\\n\\\\'\n"
            ),
            "{first}"
        );
        let second = apply(&first, &[("primary_conninfo", Some(String::new()))]);
        assert_eq!(
            apply(&second, &[("primary_conninfo", None), ("work_mem", None)]),
            format!("{theirs}ocfkit.managed = ''\n")
        );
    }
}
