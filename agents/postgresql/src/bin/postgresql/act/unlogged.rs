//! Keeping unlogged tables across a clean restart.
//!
//! Any recovery empties them, and every start is one. It removes their files when it begins, and makes them anew from
//! their init forks when it ends. So the files get a second link in a *shelter* before the start. If the server is then
//! promoted just where it was shut down, they come back, and the init forks are out of sight for that moment.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ocf_sdk::{Explain, Result};
use serde::{Deserialize, Serialize};

use super::files;
use crate::gather::config::read_if_there;
use crate::gather::{control, notes, source};
use crate::model::{Point, conninfo};
use crate::site::Site;
use crate::sql;
use crate::worker::volumes::{self, entries};

/// In each tablespace, with a directory for each database.
const SHELTER: &str = "ocfkit-unlogged";
/// In the data directory, for as long as there are shelters.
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
struct Note {
    /// The shutdown checkpoint to which the sheltered files belong.
    checkpoint: Point,
}

/// A database's directory in one tablespace.
struct Home {
    oid: String,
    dir: PathBuf,
    shelter: PathBuf,
}

fn tablespaces(data: &Path) -> io::Result<Vec<PathBuf>> {
    let version = fs::read_to_string(data.join("PG_VERSION"))?;
    let mut dirs = vec![data.join("base")];
    for (_, link) in entries(&data.join("pg_tblspc"))? {
        dirs.extend(
            volumes::part_of(&link, version.trim())?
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

fn homes(data: &Path) -> io::Result<Vec<Home>> {
    let mut homes = Vec::new();
    for tablespace in tablespaces(data)? {
        for oid in names(&tablespace)?
            .into_iter()
            .filter(|name| name.parse::<u32>().is_ok())
        {
            homes.push(Home {
                dir: tablespace.join(&oid),
                shelter: tablespace.join(SHELTER).join(&oid),
                oid,
            });
        }
    }
    Ok(homes)
}

/// The number of the relation that a file belongs to.
fn relation(name: &str) -> &str {
    name.split(['_', '.']).next().unwrap_or(name)
}

fn sync(dir: &Path) -> io::Result<()> {
    fs::File::open(dir)?.sync_all()
}

impl Home {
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

    fn shelter_files(&self, names: &[String]) -> io::Result<()> {
        fs::create_dir_all(&self.shelter)?;
        names
            .iter()
            .try_for_each(|name| fs::hard_link(self.dir.join(name), self.shelter.join(name)))?;
        self.shelter.ancestors().take(3).try_for_each(sync)
    }

    /// Puts the files back, and hides their init forks.
    fn bring_back(&self) -> io::Result<()> {
        let sheltered = names(&self.shelter)?;
        let relations: BTreeSet<&str> = sheltered.iter().map(|name| relation(name)).collect();
        for name in names(&self.dir)? {
            if name.contains(INIT_FORK) && relations.contains(relation(&name)) {
                fs::rename(self.dir.join(&name), self.shelter.join(&name))?;
            }
        }
        for name in sheltered.iter().filter(|name| !name.contains(INIT_FORK)) {
            // A server that has only looked at a table may have left an empty file.
            let _ = fs::remove_file(self.dir.join(name));
            fs::hard_link(self.shelter.join(name), self.dir.join(name))?;
        }
        sync(&self.dir)
    }

    fn unhide_init_forks(&self) -> io::Result<()> {
        for name in names(&self.shelter)?
            .iter()
            .filter(|name| name.contains(INIT_FORK))
        {
            fs::rename(self.shelter.join(name), self.dir.join(name))?;
        }
        sync(&self.dir)
    }
}

fn sheltered_homes(data: &Path) -> io::Result<Vec<Home>> {
    Ok(homes(data)?
        .into_iter()
        .filter(|home| home.shelter.exists())
        .collect())
}

fn clear_shelters(data: &Path) -> Result {
    sheltered_homes(data)?
        .iter()
        .try_for_each(Home::unhide_init_forks)?;
    tablespaces(data)?
        .iter()
        .try_for_each(|tablespace| volumes::remove_tree(&tablespace.join(SHELTER)))?;
    Ok(fs::remove_file(data.join(NOTE))?)
}

fn has_shelters(site: Site) -> bool {
    site.data().join(NOTE).exists()
}

/// Before a start.
pub fn preserve(site: Site) -> Result {
    let data = site.data();
    if has_shelters(site) {
        // A promotion may have been interrupted.
        site.as_owner(|| {
            sheltered_homes(data)?
                .iter()
                .try_for_each(Home::unhide_init_forks)
        })??;
    }
    let find = || -> io::Result<Vec<(Home, Vec<String>)>> {
        let all = homes(data)?
            .into_iter()
            .map(|home| home.unlogged_files().map(|names| (home, names)));
        all.filter(|found| !found.as_ref().is_ok_and(|(_, names)| names.is_empty()))
            .collect()
    };
    let found = site.as_owner(find)??;
    if found.is_empty() {
        return Ok(());
    }
    let control = control::read(site)?;
    if control.state != "shut down" {
        return Ok(());
    }
    discard(site)?;
    files::ensure(
        site,
        &data.join(NOTE),
        notes::encode(&Note {
            checkpoint: control.checkpoint,
        })?
        .as_bytes(),
    )?;
    Ok(site.as_owner(|| {
        found
            .iter()
            .try_for_each(|(home, names)| home.shelter_files(names))
    })??)
}

/// Once another node is the primary, the tables are empty there, and these files are of no use.
pub fn discard(site: Site) -> Result {
    let data = site.data();
    if has_shelters(site) {
        site.as_owner(|| clear_shelters(data))?
    } else {
        Ok(())
    }
}

/// Brings the tables through a promotion, if the server has replayed nothing since its shutdown.
pub fn keep_through(site: Site, replayed: Point, promote: impl FnOnce() -> Result) -> Result {
    if !has_shelters(site) {
        return promote();
    }
    let data = site.data();
    let path = site.data().join(NOTE);
    let bytes = site.as_owner(|| read_if_there(&path))??;
    let Note { checkpoint } =
        notes::decode(&bytes).explain(format_args!("cannot read {}", path.display()))?;
    let checkpoints_end = Point {
        lsn: checkpoint.lsn + CHECKPOINT_LENGTH,
        ..checkpoint
    };
    if !(checkpoint..=checkpoints_end).contains(&replayed) {
        return discard(site).and_then(|()| promote());
    }
    let homes = site.as_owner(|| sheltered_homes(data))??;
    site.as_owner(|| homes.iter().try_for_each(Home::bring_back))?
        .explain("cannot put the unlogged tables back")?;
    promote()?;
    discard(site)?;
    for oid in BTreeSet::from_iter(homes.iter().map(|home| &home.oid)) {
        reindex(site, oid)
            .unwrap_or_else(|error| site.cx.warn(format_args!("unlogged GiST indexes: {error}")));
    }
    Ok(())
}

fn reindex(site: Site, database: &str) -> Result {
    let query =
        format!("SELECT (SELECT datname FROM pg_database WHERE oid = {database} AND datallowconn)");
    let [name] = sql::row(site, &query)?;
    if name.is_empty() {
        return Ok(());
    }
    let mut options = source::way_home(site).options;
    // No standby follows yet.
    options.extend([
        ("dbname".into(), name),
        (
            "options".into(),
            format!("{} -c synchronous_commit=local", sql::OPTIONS),
        ),
    ]);
    let psql = Site {
        cx: &site.cx.within(REINDEX_PATIENCE),
        ..site
    }
    .program("psql");
    psql.args(["-Xqw", "--dbname", &conninfo::text(&options), "-c", REINDEX])
        .run()
        .map(drop)
}
