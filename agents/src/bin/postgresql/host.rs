//! Mistakes in the set-up, each with its fix.

use std::os::unix::fs::MetadataExt;

use ocf_sdk::{Context, Error, Explain, Result};

use crate::Postgres;

pub const OLDEST_VERSION: u32 = 14;

impl Postgres {
    /// What rules out a start.
    pub fn check_installation(&self, cx: &Context) -> Result {
        let (owner, data) = (self.owner()?, self.data().display());
        for name in ["pg_ctl", "pg_controldata", "psql", "pg_rewind"] {
            self.program(cx, name).check().explain("set bindir")?;
        }
        let problem = match (self.data_version(), self.data().metadata()) {
            _ if self.auto_clone && (self.is_empty() || self.unfinished_marker().exists()) => return Ok(()),
            _ if self.unfinished_marker().exists() => format!(
                "a rewind or copy was interrupted; set auto_clone=true, or restore the data and remove {}",
                self.unfinished_marker().display()
            ),
            _ if self.is_empty() => {
                format!("{data} is empty; run initdb on the first node, and set auto_clone=true for the others")
            }
            (None, _) => format!("{data} is no data directory; set pgdata, and datadir if they differ"),
            (Some(version), _) if version < OLDEST_VERSION => {
                format!("{data} is of PostgreSQL {version}; upgrade to {OLDEST_VERSION} or later")
            }
            (_, Ok(facts)) if facts.uid() != owner.uid.as_raw() => {
                format!("{data} does not belong to {}; chown it, or set system_user", self.system_user)
            }
            (_, Ok(facts)) if facts.mode() & 0o027 != 0 => format!("{data} is open to others; chmod 700 it"),
            _ if !self.pgdata.join("postgresql.conf").exists()
                && !self
                    .start_opts
                    .as_ref()
                    .is_some_and(|options| options.replace('-', "_").contains("config_file")) =>
            {
                format!(
                    "{} has no postgresql.conf; set pgdata to its directory and datadir to the data's",
                    self.pgdata.display()
                )
            }
            _ => return Ok(()),
        };
        Err(Error::host(problem))
    }

    pub fn start_options(&self) -> Result<Vec<String>> {
        shlex::split(self.start_opts.as_deref().unwrap_or_default())
            .ok_or_else(|| Error::everywhere("start_opts has unbalanced quotes"))
    }

    /// A setting as the configuration files and start_opts give it.
    pub fn setting(&self, cx: &Context, name: &str) -> Result<String> {
        Ok(self
            .program(cx, "postgres")
            .args(["-C", name, "-D"])
            .arg(&self.pgdata)
            .args(self.start_options()?)
            .run()?
            .trim_end_matches('\n')
            .into())
    }

    /// Fails on what would break replication for certain, and warns of what may.
    pub fn review_configuration(&self, cx: &Context) -> Result {
        let Some(version) = self.data_version().filter(|_| !self.unfinished_marker().exists()) else { return Ok(()) };
        let installed = self.program(cx, "pg_ctl").arg("--version").run()?;
        if !installed
            .split([' ', '.'])
            .any(|word| word.split(|c: char| !c.is_ascii_digit()).next() == Some(&version.to_string()))
        {
            return Err(Error::host(format!(
                "the data is of PostgreSQL {version}, but bindir has {}; set bindir",
                installed.trim()
            )));
        }
        let setting = |name: &str| self.setting(cx, name);
        let directory = setting("data_directory")?;
        let mistakes = [
            (setting("wal_level")? == "minimal", "set wal_level = replica".to_owned()),
            (setting("max_wal_senders")?.parse::<u32>()? < 4, "set max_wal_senders to 4 or more".into()),
            (
                setting("max_replication_slots")? == "0",
                "set max_replication_slots to the number of nodes or more".into(),
            ),
            (setting("full_page_writes")? == "off", "set full_page_writes = on, which pg_rewind needs".into()),
            (
                std::fs::canonicalize(&directory).ok() != self.data().canonicalize().ok(),
                format!("set datadir={directory}, as the configuration does"),
            ),
            (
                setting("recovery_min_apply_delay")? != "0",
                "unset recovery_min_apply_delay: a delayed standby cannot take over".into(),
            ),
        ];
        let rules = std::fs::read_to_string(setting("hba_file")?).unwrap_or_default();
        let admits_peers = |database: &str| {
            let is_remote = |fields: &[&str]| {
                let [kind, databases, _, address, ..] = fields else { return false };
                let is_loopback = address.starts_with("127.") || address.starts_with("::1");
                kind.starts_with("host") && databases.split(',').any(|name| name == database) && !is_loopback
            };
            rules
                .lines()
                .any(|line| line.starts_with("include") || is_remote(&line.split_whitespace().collect::<Vec<_>>()))
        };
        let doubts = [
            (
                matches!(&*setting("listen_addresses")?, "" | "localhost"),
                "peers cannot connect; set listen_addresses = '*'".to_owned(),
            ),
            (
                setting("port")? != self.pgport.to_string(),
                "the configuration has another port; set pgport to it".into(),
            ),
            (
                !admits_peers("replication"),
                "peers cannot replicate; add a `host replication` line for them to pg_hba.conf".into(),
            ),
            (
                !admits_peers("all") && !admits_peers("postgres"),
                "peers cannot rewind; add a `host postgres` line for them to pg_hba.conf".into(),
            ),
        ];
        doubts.iter().filter(|(applies, _)| *applies).for_each(|(_, advice)| cx.warn(advice));
        let fixes: Vec<String> = mistakes.into_iter().filter(|(applies, _)| *applies).map(|(_, fix)| fix).collect();
        if fixes.is_empty() { Ok(()) } else { Err(Error::host(fixes.join("; "))) }
    }
}
