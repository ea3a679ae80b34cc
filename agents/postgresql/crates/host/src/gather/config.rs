//! Reading the server's configuration files, with all that they include.

use std::fs;
use std::path::{Path, PathBuf};

use ocf_sdk::{Error, Result};
use ocfkit_pg_core::model::config::{
    AutoConf, Config, DISABLED, Setting, parse_line, parse_options,
};

use crate::file_io::{read_if_there, readable_entries};
use crate::local_node::LocalNode;

/// The server's own limit.
const MAX_DEPTH: usize = 10;
const MAX_FILES: usize = 10_000;
pub const AUTO_CONF: &str = "postgresql.auto.conf";

pub fn main_file(local: LocalNode) -> Result<PathBuf> {
    let given = parse_options(&local.start_options()?)
        .into_iter()
        .rfind(|setting| setting.name == "config_file");
    Ok(given.map_or_else(
        || local.parameters.pgdata.join("postgresql.conf"),
        |setting| setting.value.into(),
    ))
}

/// Mistakes in the files are left for the server to name.
pub fn read(local: LocalNode) -> Result<Config> {
    let main = main_file(local)?;
    let auto = local.data_dir().join(AUTO_CONF);
    let mut config = Config::default();
    local.as_owner(|| {
        include(&mut config, &main, 0)?;
        let lines = AutoConf::parse(&read_if_there(&auto)?).theirs;
        add_lines(&mut config, &auto, lines, 0)
    })??;
    config
        .settings
        .extend(parse_options(&local.start_options()?));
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
    let lines = bytes.split(|&byte| byte == b'\n').map(Vec::from);
    add_lines(config, path, (1..).zip(lines).collect(), depth)
}

fn add_lines(
    config: &mut Config,
    path: &Path,
    lines: Vec<(usize, Vec<u8>)>,
    depth: usize,
) -> Result {
    config.files.push(path.into());
    if let Some((number, _)) = lines
        .iter()
        .find(|(_, line)| line.starts_with(DISABLED.as_bytes()))
    {
        config.disabled.get_or_insert((path.into(), *number));
    }
    for (number, line) in lines {
        let Some((name, value)) = parse_line(&line) else {
            continue;
        };
        match &*name {
            "include" | "include_if_exists" => {
                include(config, &path.with_file_name("").join(value), depth + 1)?
            }
            "include_dir" => include_dir(config, &path.with_file_name("").join(value), depth + 1)?,
            _ => config.settings.push(Setting {
                name,
                value,
                origin: Some((path.into(), number)),
            }),
        }
    }
    Ok(())
}

fn include_dir(config: &mut Config, dir: &Path, depth: usize) -> Result {
    config.dirs.push(dir.into());
    let is_read = |name: &[u8]| name.ends_with(b".conf") && !name.starts_with(b".");
    let mut files: Vec<PathBuf> = readable_entries(dir)
        .filter(|entry| is_read(entry.file_name().as_encoded_bytes()))
        .map(|entry| entry.path())
        .collect();
    files.sort();
    for file in &files {
        include(config, file, depth)?;
    }
    Ok(())
}
