//! Copying and rewinding a data directory. Nothing here deletes data: it is moved or copied aside.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ocf_sdk::{Context, Error, Explain, Result};

use crate::Postgres;
use crate::connection::Connection;
use crate::history::parse_lsn;

/// What a rewind or a copy would replace with the source's, though it belongs to this node.
const OWN_FILES: [&str; 4] = ["postgresql.conf", "postgresql.auto.conf", "pg_hba.conf", "pg_ident.conf"];

impl Postgres {
    /// It exists while the data directory is being rewritten, and lies outside it, where pg_rewind cannot remove it.
    pub fn unfinished_marker(&self) -> PathBuf {
        self.keep_dir().join("unfinished")
    }

    fn make_private_dir(&self, dir: &Path) -> Result {
        let owner = self.owner()?;
        let make = || {
            for missing in
                dir.ancestors().take_while(|ancestor| !ancestor.exists()).collect::<Vec<_>>().into_iter().rev()
            {
                fs::create_dir(missing)?;
                fs::set_permissions(missing, fs::Permissions::from_mode(0o700))?;
                chown(missing, Some(owner.uid.as_raw()), Some(owner.gid.as_raw()))?;
            }
            std::io::Result::Ok(())
        };
        make().explain(format_args!("cannot create {}", dir.display()))
    }

    pub fn prepare_keep_dir(&self) -> Result<PathBuf> {
        self.make_private_dir(&self.keep_dir()).map(|()| self.keep_dir())
    }

    fn new_keep_place(&self, what: &str) -> Result<PathBuf> {
        let place = self.prepare_keep_dir()?.join(format!("{what}-{}", SystemTime::UNIX_EPOCH.elapsed()?.as_millis()));
        self.make_private_dir(&place).map(|()| place)
    }

    pub fn is_empty(&self) -> bool {
        fs::read_dir(self.data()).map_or(!self.data().exists(), |mut entries| entries.next().is_none())
    }

    /// It exists from a rewind until the server has fetched enough of the primary's WAL to be consistent.
    fn inconsistent_marker(&self) -> PathBuf {
        self.keep_dir().join("inconsistent")
    }

    pub fn needs_source(&self) -> bool {
        self.inconsistent_marker().exists()
    }

    pub fn note_consistent(&self) {
        let _ = fs::remove_file(self.inconsistent_marker());
    }

    /// Makes sure that there is a whole data directory to start from.
    pub fn provide_data(&self, cx: &Context) -> Result {
        if !self.is_empty() && !self.unfinished_marker().exists() {
            return Ok(());
        }
        // In a new cluster the first node is starting at the same moment.
        let mut source = None;
        let waited = cx.wait_until("a peer to copy the data from", || {
            let Some(record) = self.record(cx)? else { return Ok(false) };
            if record.node == cx.node() {
                return Err(Error::host("the last primary has lost its data; clean up once a standby has taken over"));
            }
            let connection = self.connection(cx, &record.node, false)?;
            source = connection
                .hand_to(self.program(cx, "pg_isready"), "--dbname")
                .output()?
                .success()
                .then_some(connection);
            Ok(source.is_some())
        });
        waited.and_then(|()| source.iter().try_for_each(|source| self.replace_with_copy(cx, source)))
    }

    fn replace_with_copy(&self, cx: &Context, source: &Connection) -> Result {
        let own = self.own_files()?;
        self.prepare_keep_dir()?;
        self.write_owned(&self.unfinished_marker(), b"copy\n")?;
        if !self.is_empty() {
            let place = self.new_keep_place("data")?;
            cx.warn(format_args!("moving the old data to {}", place.display()));
            for entry in fs::read_dir(self.data())?.collect::<std::io::Result<Vec<_>>>()? {
                fs::rename(entry.path(), place.join(entry.file_name()))
                    .explain("keep_dir must be on the data's file system")?;
            }
        }
        self.make_private_dir(self.data())?;
        fs::set_permissions(self.data(), fs::Permissions::from_mode(0o700))?;
        cx.info("copying the data from a peer");
        source
            .hand_to(self.program(cx, "pg_basebackup"), "--dbname")
            .args(["--no-password", "--checkpoint=fast", "--pgdata"])
            .arg(self.data())
            .run()?;
        self.finish(own)
    }

    fn own_files(&self) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let paths = OWN_FILES
            .iter()
            .map(|name| self.data().join(name))
            .filter(|path| !path.is_symlink() && !self.unfinished_marker().exists());
        paths.filter_map(|path| self.read_owned(&path).map(|bytes| Some((path, bytes?))).transpose()).collect()
    }

    fn finish(&self, own: Vec<(PathBuf, Vec<u8>)>) -> Result {
        own.iter().try_for_each(|(path, bytes)| self.write_owned(path, bytes))?;
        self.write_owned(&self.data().join("standby.signal"), b"")?;
        fs::remove_file(self.unfinished_marker())?;
        Ok(fs::File::open(self.keep_dir())?.sync_all()?)
    }

    /// Brings a server that was shut down back into the history of the primary at `source`.
    ///
    /// pg_rewind has the last word on whether that is needed. If it cannot say and we are not certain, nothing is done.
    pub fn rewind(&self, cx: &Context, source: &Connection, is_certain: bool) -> Result {
        let command =
            source.hand_to(self.program(cx, "pg_rewind"), "--source-server").arg("--target-pgdata").arg(self.data());
        // A trial changes nothing, so its failure leaves the directory whole.
        let trial = command.clone().arg("--dry-run").output()?;
        let said = trial.stderr();
        if !trial.success() && !is_certain {
            return Ok(());
        } else if !trial.success() && self.auto_clone {
            cx.warn(format_args!("a rewind is not possible: {said}"));
            return self.replace_with_copy(cx, source);
        } else if !trial.success() {
            let reason = said
                .lines()
                .find_map(|line| line.split_once("error: ").or(line.split_once("fatal: ")))
                .map_or(said, |(_, reason)| reason);
            return Err(Error::host(format!("diverged and cannot be rewound; see auto_clone: {reason}")));
        } else if said.contains("no rewind required") {
            return Ok(());
        }
        let fork =
            said.split_once("diverged at WAL location ").and_then(|(_, rest)| parse_lsn(rest.split(' ').next()?));
        let place = self.keep_wal_from(cx, fork.unwrap_or(0))?;
        cx.warn(format_args!("rewinding; the WAL that this discards is kept in {}", place.display()));
        let own = self.own_files()?;
        own.iter()
            .try_for_each(|(path, bytes)| self.write_owned(&place.join(path.file_name().unwrap_or_default()), bytes))?;
        self.write_owned(&self.unfinished_marker(), b"rewind\n")?;
        command.run()?;
        self.write_owned(&self.inconsistent_marker(), b"")?;
        self.finish(own)
    }

    fn keep_wal_from(&self, cx: &Context, fork: u64) -> Result<PathBuf> {
        let (place, wal) = (self.new_keep_place("wal")?, self.data().join("pg_wal"));
        let mut segments = Vec::new();
        for entry in fs::read_dir(&wal)? {
            let (entry, hex) = (entry?, |text: &str| u64::from_str_radix(text, 16).ok());
            let (name, size) = (entry.file_name().to_string_lossy().into_owned(), entry.metadata()?.len());
            let begins = name
                .get(8..16)
                .and_then(hex)
                .zip(name.get(16..).and_then(hex))
                .map(|(high, segment)| (high << 32) + segment * size);
            // A segment that was only recycled still has an older address in its first page.
            let mut header = [0; 16];
            let address = fs::File::open(entry.path())
                .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut header))
                .ok()
                .and_then(|()| header[8..].try_into().ok())
                .map(u64::from_ne_bytes);
            segments.extend(
                (begins.is_some_and(|begins| begins + size > fork) && begins == address || name.ends_with(".history"))
                    .then_some(name),
            );
        }
        let as_owner = |program: &str| cx.command(program).user(&*self.system_user);
        for batch in segments.chunks(1000) {
            as_owner("cp").dir(&wal).arg("--target-directory").arg(&place).args(batch).run()?;
            as_owner("sync").dir(&place).arg(".").args(batch).run()?;
        }
        Ok(place)
    }
}
