//! Reading the server's configuration files, with all that they include.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ocf_sdk::{Error, Explain, Result};

use crate::model::config::{AutoConf, Config, DISABLED, Setting, parse_line, parse_options};
use crate::site::Site;

/// The server's own limit.
const MAX_DEPTH: usize = 10;
const MAX_FILES: usize = 10_000;
pub const AUTO_CONF: &str = "postgresql.auto.conf";

pub fn main_file(site: Site) -> Result<PathBuf> {
    let given = parse_options(&site.start_options()?)
        .into_iter()
        .rfind(|setting| setting.name == "config_file");
    Ok(given.map_or_else(
        || site.parameters.pgdata.join("postgresql.conf"),
        |setting| setting.value.into(),
    ))
}

/// A file of the server's user, or nothing if there is none.
pub fn read_if_there(path: &Path) -> Result<Vec<u8>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        other => other.explain(format_args!("cannot read {}", path.display())),
    }
}

/// Mistakes in the files are left for the server to name.
pub fn read(site: Site) -> Result<Config> {
    let main = main_file(site)?;
    let auto = site.data().join(AUTO_CONF);
    let mut config = Config::default();
    site.as_owner(|| {
        include(&mut config, &main, 0)?;
        take(
            &mut config,
            &auto,
            AutoConf::parse(&read_if_there(&auto)?).theirs,
            0,
        )
    })??;
    config
        .settings
        .extend(parse_options(&site.start_options()?));
    Ok(config)
}

fn include(config: &mut Config, path: &Path, depth: usize) -> Result {
    if depth > MAX_DEPTH || config.files.len() >= MAX_FILES {
        let limits = format!("{MAX_DEPTH} levels or {MAX_FILES} files");
        return Err(Error::host(format!(
            "{}: the configuration includes more than {limits}",
            path.display()
        )));
    }
    let bytes = fs::read(path).unwrap_or_default();
    take(
        config,
        path,
        (1..)
            .zip(bytes.split(|&byte| byte == b'\n').map(Vec::from))
            .collect(),
        depth,
    )
}

fn take(config: &mut Config, path: &Path, lines: Vec<(usize, Vec<u8>)>, depth: usize) -> Result {
    config.files.push(path.into());
    if let Some((number, _)) = lines
        .iter()
        .find(|(_, line)| line.starts_with(DISABLED.as_bytes()))
    {
        config.disabled.get_or_insert((path.into(), *number));
    }
    for (number, (name, value)) in lines
        .into_iter()
        .filter_map(|(number, line)| Some((number, parse_line(&line)?)))
    {
        match &*name {
            "include" | "include_if_exists" => {
                include(config, &path.with_file_name("").join(value), depth + 1)?
            }
            "include_dir" => {
                let dir = path.with_file_name("").join(value);
                let entries = fs::read_dir(&dir).into_iter().flatten().flatten();
                config.dirs.push(dir);
                let is_read = |name: &[u8]| name.ends_with(b".conf") && !name.starts_with(b".");
                let mut files: Vec<PathBuf> = entries
                    .filter(|entry| is_read(entry.file_name().as_encoded_bytes()))
                    .map(|it| it.path())
                    .collect();
                files.sort();
                files
                    .iter()
                    .try_for_each(|file| include(config, file, depth + 1))?;
            }
            _ => config.settings.push(Setting {
                name,
                value,
                origin: Some((path.into(), number)),
            }),
        }
    }
    Ok(())
}
