//! The parameters whose values are paths, and what those lead to.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use ocfkit_driver::{Fixture, Machine};
use ocfkit_ocf::metadata::{Parameter, ParameterType};
use ocfkit_sandbox::scratch::DIR;
use ocfkit_sandbox::{Exec, FileKind};

/// A parameter with one of these in its name may give a program without its directory.
const PROGRAM_WORDS: [&str; 6] = ["bin", "cmd", "command", "prog", "exe", "daemon"];

/// What a path leads to before the resource starts.
#[derive(Clone, Copy, PartialEq)]
pub enum PathKind {
    Program,
    File,
    Dir,
    Absent,
}

/// A parameter whose value, given or by default, is a path or begins with a program.
pub struct PathParameter {
    pub name: String,
    /// It may begin with `{dir}`.
    pub path: String,
    /// A program's arguments, with the space before them.
    pub arguments: String,
    pub kind: PathKind,
    /// Whether the user gave the value.
    pub is_given: bool,
}

impl PathParameter {
    pub fn file_name(&self) -> String {
        let name = Path::new(&self.path).file_name().unwrap_or_default();
        name.to_string_lossy().replace(DIR, "dir")
    }
}

impl fmt::Display for PathParameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Those that the user gave come first.
pub fn find_path_parameters(
    fixture: &Fixture,
    machine: &mut Machine,
) -> Result<Vec<PathParameter>> {
    let mut found = Vec::new();
    for parameter in &fixture.metadata.parameters {
        if parameter.value_type == ParameterType::String && !parameter.is_secret() {
            found.extend(read_as_path(parameter, fixture, machine)?);
        }
    }
    found.sort_by_key(|parameter| !parameter.is_given);
    Ok(found)
}

fn read_as_path(
    parameter: &Parameter,
    fixture: &Fixture,
    machine: &mut Machine,
) -> Result<Option<PathParameter>> {
    let given = fixture.settings.parameters.get(&parameter.name);
    let Some(value) = given.or(parameter.default.as_ref()) else {
        return Ok(None);
    };
    let (first_word, arguments) = value.split_at(value.find(' ').unwrap_or(value.len()));
    let path = find_program(parameter, first_word).unwrap_or_else(|| first_word.to_owned());
    let is_path = path.starts_with('/') || path.starts_with(DIR);
    if !is_path || path.starts_with("/dev/") {
        return Ok(None);
    }
    let mut found = PathParameter {
        name: parameter.name.clone(),
        kind: kind_of(machine, &fixture.expand(&path))?,
        path,
        arguments: arguments.to_owned(),
        is_given: given.is_some(),
    };
    // Only a program has arguments, so the space is part of the path.
    if found.kind != PathKind::Program && !arguments.is_empty() {
        found.kind = kind_of(machine, &fixture.expand(value))?;
        found.path = value.clone();
        found.arguments.clear();
    }
    Ok(Some(found))
}

fn find_program(parameter: &Parameter, name: &str) -> Option<String> {
    let names_program = PROGRAM_WORDS
        .iter()
        .any(|word| parameter.name.contains(word));
    if !names_program || name.contains('/') {
        return None;
    }
    let mut candidates = Exec::PATH.split(':').map(|dir| format!("{dir}/{name}"));
    candidates.find(|path| Path::new(path).is_file())
}

fn kind_of(machine: &mut Machine, path: &str) -> Result<PathKind> {
    Ok(match machine.sandbox.file_kind(path.as_ref())? {
        None => PathKind::Absent,
        Some(FileKind::Dir) => PathKind::Dir,
        Some(_) if machine.run_utility("test", &["-x", path])? => PathKind::Program,
        Some(_) => PathKind::File,
    })
}
