//! The parameters whose values are paths, and what those lead to.

use std::path::Path;

use anyhow::Result;
use ocfkit_driver::{Fixture, Machine};
use ocfkit_sandbox::scratch::DIR;
use ocfkit_sandbox::{Exec, FileKind};

/// What a path leads to before the resource starts.
#[derive(Clone, Copy, PartialEq)]
pub enum Leads {
    Program,
    File,
    Dir,
    Nowhere,
}

/// A parameter whose value, given or by default, is a path or begins with a program.
pub struct PathInput {
    pub name: String,
    pub path: String,
    /// A program's arguments, with the space before them.
    pub rest: String,
    pub leads: Leads,
    pub given: bool,
}

impl PathInput {
    pub fn file_name(&self) -> String {
        Path::new(&self.path)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .replace(DIR, "dir")
    }

    /// The value with the path leading into a directory that does not exist.
    pub fn absent(&self) -> String {
        format!("{DIR}/absent/{}{}", self.file_name(), self.rest)
    }
}

impl std::fmt::Display for PathInput {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

pub fn find(rig: &Fixture, machine: &mut Machine) -> Result<Vec<PathInput>> {
    let mut found = Vec::new();
    for parameter in rig
        .metadata
        .parameters
        .iter()
        .filter(|parameter| parameter.kind == "string" && !parameter.is_secret())
    {
        let given = rig.settings.parameters.get(&parameter.name);
        let Some(value) = given.or(parameter.default.as_ref()) else {
            continue;
        };
        let (head, rest) = value.split_at(value.find(' ').unwrap_or(value.len()));
        let names_program = ["bin", "cmd", "command", "prog", "exe", "daemon"]
            .iter()
            .any(|part| parameter.name.contains(part));
        let on_path = Exec::PATH
            .split(':')
            .map(|dir| format!("{dir}/{head}"))
            .find(|path| names_program && !head.contains('/') && Path::new(path).is_file());
        let head = on_path.as_deref().unwrap_or(head);
        if !head.starts_with('/') && !head.starts_with(DIR) || head.starts_with("/dev/") {
            continue;
        }
        let (path, rest, leads) = match leads(machine, &rig.expand(head))? {
            Leads::Program => (head, rest, Leads::Program),
            other if rest.is_empty() => (head, "", other),
            _ => (value.as_str(), "", leads(machine, &rig.expand(value))?),
        };
        let name = parameter.name.clone();
        let given = given.is_some();
        found.push(PathInput {
            name,
            path: path.into(),
            rest: rest.into(),
            leads,
            given,
        });
    }
    found.sort_by_key(|input| !input.given);
    Ok(found)
}

fn leads(machine: &mut Machine, path: &str) -> Result<Leads> {
    Ok(match machine.sandbox.kind(path.as_ref())? {
        None => Leads::Nowhere,
        Some(FileKind::Dir) => Leads::Dir,
        Some(_) if machine.utility("test", &["-x", path])? => Leads::Program,
        Some(_) => Leads::File,
    })
}
