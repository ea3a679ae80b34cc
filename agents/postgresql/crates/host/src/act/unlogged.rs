//! Keeping unlogged tables across a clean restart.
//!
//! Any recovery empties them, and every start is one. It removes their files when it begins, and
//! makes them anew from their init forks when it ends. So the files get a second link in a *stash*
//! before the start. If the server is then promoted just where it was shut down, they come back,
//! and the init forks are out of sight for that moment.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use ocf_sdk::{Explain, Result};
use ocfkit_pg_core::model::WalPoint;
use serde::{Deserialize, Serialize};

use super::files;
use crate::file_io::read_if_there;
use crate::gather::{control, source};
use crate::local_node::LocalNode;
use crate::volumes::{self, entries};
use crate::{conninfo, sql, versioned};

/// In each tablespace, with a directory for each database.
const STASH: &str = "ocfkit-unlogged";
/// In the data directory, for as long as there are stashes.
const NOTE: &str = "ocfkit-unlogged.json";
const INIT_FORK: &str = "_init";
/// The longest that a shutdown checkpoint is in the WAL, with a page's header in its middle.
const CHECKPOINT_LENGTH: u64 = 160;
/// After this the server goes on rebuilding by itself.
const REINDEX_PATIENCE: Duration = Duration::from_secs(5);

/// An unlogged GiST index orders its pages by a counter that recovery sets back.
const REINDEX: &str = "DO $$ DECLARE index regclass; BEGIN
    FOR index IN SELECT c.oid FROM pg_class c JOIN pg_am a ON a.oid = relam
        WHERE relpersistence = 'u' AND relkind = 'i' AND amname = 'gist'
    LOOP EXECUTE format('REINDEX INDEX %s', index); END LOOP; END $$";

#[derive(Serialize, Deserialize)]
struct StashNote {
    /// The shutdown checkpoint to which the stashed files belong.
    checkpoint: WalPoint,
}

/// A database's directory in one tablespace.
struct DatabaseDir {
    oid: String,
    dir: PathBuf,
    stash: PathBuf,
}

fn tablespaces(data: &Path) -> io::Result<Vec<PathBuf>> {
    let version = fs::read_to_string(data.join("PG_VERSION"))?;
    let mut dirs = vec![data.join("base")];
    for (_, link) in entries(&data.join("pg_tblspc"))? {
        dirs.extend(
            volumes::version_entries(&link, version.trim())?
                .into_iter()
                .map(|(_, dir)| dir),
        );
    }
    Ok(dirs)
}

fn names(dir: &Path) -> io::Result<Vec<String>> {
    Ok(entries(dir)?
        .into_iter()
        .filter_map(|(name, _)| name.into_string().ok())
        .collect())
}

fn databases(data: &Path) -> io::Result<Vec<DatabaseDir>> {
    let mut databases = Vec::new();
    for tablespace in tablespaces(data)? {
        for oid in names(&tablespace)?
            .into_iter()
            .filter(|name| name.parse::<u32>().is_ok())
        {
            databases.push(DatabaseDir {
                dir: tablespace.join(&oid),
                stash: tablespace.join(STASH).join(&oid),
                oid,
            });
        }
    }
    Ok(databases)
}

/// The number of the relation that a file belongs to.
fn relation(name: &str) -> &str {
    name.split(['_', '.']).next().unwrap_or(name)
}

fn sync(dir: &Path) -> io::Result<()> {
    fs::File::open(dir)?.sync_all()
}

impl DatabaseDir {
    /// The files of its unlogged relations, but for the init forks.
    fn unlogged_files(&self) -> io::Result<Vec<String>> {
        let (init_forks, others): (Vec<String>, Vec<String>) = names(&self.dir)?
            .into_iter()
            .partition(|name| name.contains(INIT_FORK));
        let unlogged: BTreeSet<&str> = init_forks.iter().map(|name| relation(name)).collect();
        Ok(others
            .into_iter()
            .filter(|name| unlogged.contains(relation(name)))
            .collect())
    }

    fn stash_files(&self, names: &[String]) -> io::Result<()> {
        fs::create_dir_all(&self.stash)?;
        names
            .iter()
            .try_for_each(|name| fs::hard_link(self.dir.join(name), self.stash.join(name)))?;
        self.stash.ancestors().take(3).try_for_each(sync)
    }

    /// Puts the files back, and hides their init forks.
    fn bring_back(&self) -> io::Result<()> {
        let stashed = names(&self.stash)?;
        let relations: BTreeSet<&str> = stashed.iter().map(|name| relation(name)).collect();
        for name in names(&self.dir)? {
            if name.contains(INIT_FORK) && relations.contains(relation(&name)) {
                fs::rename(self.dir.join(&name), self.stash.join(&name))?;
            }
        }
        for name in stashed.iter().filter(|name| !name.contains(INIT_FORK)) {
            // A server that has only looked at a table may have left an empty file.
            let _ = fs::remove_file(self.dir.join(name));
            fs::hard_link(self.stash.join(name), self.dir.join(name))?;
        }
        sync(&self.dir)
    }

    fn unhide_init_forks(&self) -> io::Result<()> {
        for name in names(&self.stash)?
            .iter()
            .filter(|name| name.contains(INIT_FORK))
        {
            fs::rename(self.stash.join(name), self.dir.join(name))?;
        }
        sync(&self.dir)
    }
}

fn stashed_databases(data: &Path) -> io::Result<Vec<DatabaseDir>> {
    Ok(databases(data)?
        .into_iter()
        .filter(|database| database.stash.exists())
        .collect())
}

fn clear_stashes(data: &Path) -> Result {
    stashed_databases(data)?
        .iter()
        .try_for_each(DatabaseDir::unhide_init_forks)?;
    tablespaces(data)?
        .iter()
        .try_for_each(|tablespace| volumes::remove_tree(&tablespace.join(STASH)))?;
    Ok(fs::remove_file(data.join(NOTE))?)
}

fn has_stashes(local: LocalNode) -> bool {
    local.data_dir().join(NOTE).exists()
}

/// The databases that have unlogged relations, each with the files of those.
fn find_unlogged_files(data: &Path) -> io::Result<Vec<(DatabaseDir, Vec<String>)>> {
    let mut found = Vec::new();
    for database in databases(data)? {
        let names = database.unlogged_files()?;
        if !names.is_empty() {
            found.push((database, names));
        }
    }
    Ok(found)
}

/// Stashes the files of the unlogged tables before a start.
pub fn preserve(local: LocalNode) -> Result {
    let data = local.data_dir();
    if has_stashes(local) {
        // A promotion may have been interrupted.
        local.as_owner(|| {
            stashed_databases(data)?
                .iter()
                .try_for_each(DatabaseDir::unhide_init_forks)
        })??;
    }
    let found = local.as_owner(|| find_unlogged_files(data))??;
    if found.is_empty() {
        return Ok(());
    }
    let control = control::read(local)?;
    if control.state != "shut down" {
        return Ok(());
    }
    discard(local)?;
    let note = versioned::encode(&StashNote {
        checkpoint: control.checkpoint,
    })?;
    files::ensure(local, &data.join(NOTE), note.as_bytes())?;
    Ok(local.as_owner(|| {
        found
            .iter()
            .try_for_each(|(database, names)| database.stash_files(names))
    })??)
}

/// Once another node is the primary, the tables are empty there, and these files are of no use.
pub fn discard(local: LocalNode) -> Result {
    let data = local.data_dir();
    if has_stashes(local) {
        local.as_owner(|| clear_stashes(data))?
    } else {
        Ok(())
    }
}

/// Brings the tables through a promotion, if the server has replayed nothing since its shutdown.
pub fn keep_through(
    local: LocalNode,
    replayed: WalPoint,
    promote: impl FnOnce() -> Result,
) -> Result {
    if !has_stashes(local) {
        return promote();
    }
    let data = local.data_dir();
    let path = local.data_dir().join(NOTE);
    let bytes = local.as_owner(|| read_if_there(&path))??;
    let StashNote { checkpoint } =
        versioned::decode(&bytes).explain(format_args!("cannot read {}", path.display()))?;
    let checkpoints_end = WalPoint {
        lsn: checkpoint.lsn + CHECKPOINT_LENGTH,
        ..checkpoint
    };
    if !(checkpoint..=checkpoints_end).contains(&replayed) {
        discard(local)?;
        return promote();
    }
    let databases = local.as_owner(|| stashed_databases(data))??;
    local
        .as_owner(|| databases.iter().try_for_each(DatabaseDir::bring_back))?
        .explain("cannot put the unlogged tables back")?;
    promote()?;
    discard(local)?;
    let oids: BTreeSet<&String> = databases.iter().map(|database| &database.oid).collect();
    for oid in oids {
        reindex(local, oid).unwrap_or_else(|error| {
            local
                .cx
                .warn(format_args!("unlogged GiST indexes: {error}"))
        });
    }
    Ok(())
}

fn reindex(local: LocalNode, database: &str) -> Result {
    let query =
        format!("SELECT (SELECT datname FROM pg_database WHERE oid = {database} AND datallowconn)");
    let [name] = sql::row(local, &query)?;
    if name.is_empty() {
        return Ok(());
    }
    let mut options = source::local_target(local).options;
    // No standby follows yet.
    options.extend([
        ("dbname".into(), name),
        (
            "options".into(),
            format!("{} -c synchronous_commit=local", sql::OPTIONS),
        ),
    ]);
    let brief = local.cx.within(REINDEX_PATIENCE);
    let psql = local.with_context(&brief).program("psql");
    psql.args(["-Xqw", "--dbname", &conninfo::text(&options), "-c", REINDEX])
        .run()
        .map(drop)
}
