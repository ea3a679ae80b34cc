//! Other values for an agent's parameters, chosen from its metadata.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::case::Case;
use super::failure::{Failure, Halt, Judged};
use super::lab::Lab;
use crate::driver::{DIR, Session};
use crate::metadata::Parameter;
use crate::ocf::State;
use crate::sandbox::{Ending, Exec, Kind};

/// No rule varies more parameters than this.
pub const MAX_VARIED: usize = 24;
/// It begins with a digit, since some agents look no further.
const NONSENSE: &str = "1nonsense";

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
        Path::new(&self.path).file_name().unwrap_or_default().to_string_lossy().replace(DIR, "dir")
    }

    /// The value with the path leading into a directory that does not exist.
    pub fn absent(&self) -> String {
        format!("{DIR}/absent/{}{}", self.file_name(), self.rest)
    }
}

pub fn paths(session: &mut Session) -> Result<Vec<PathInput>> {
    let rig = session.rig;
    let mut found = Vec::new();
    for parameter in
        rig.metadata.parameters.iter().filter(|parameter| parameter.kind == "string" && !parameter.is_secret())
    {
        let given = rig.settings.parameters.get(&parameter.name);
        let Some(value) = given.or(parameter.default.as_ref()) else { continue };
        let (head, rest) = value.split_at(value.find(' ').unwrap_or(value.len()));
        let names_program =
            ["bin", "cmd", "command", "prog", "exe", "daemon"].iter().any(|part| parameter.name.contains(part));
        let on_path = Exec::PATH
            .split(':')
            .map(|dir| format!("{dir}/{head}"))
            .find(|path| names_program && !head.contains('/') && Path::new(path).is_file());
        let head = on_path.as_deref().unwrap_or(head);
        if !head.starts_with('/') && !head.starts_with(DIR) || head.starts_with("/dev/") {
            continue;
        }
        let (path, rest, leads) = match leads(session, head)? {
            Leads::Program => (head, rest, Leads::Program),
            other if rest.is_empty() => (head, "", other),
            _ => (value.as_str(), "", leads(session, value)?),
        };
        found.push(PathInput {
            name: parameter.name.clone(),
            path: path.into(),
            rest: rest.into(),
            leads,
            given: given.is_some(),
        });
    }
    found.sort_by_key(|input| !input.given);
    found.truncate(MAX_VARIED);
    Ok(found)
}

fn leads(session: &mut Session, path: &str) -> Result<Leads> {
    let path = session.rig.expand(path);
    Ok(match session.sandbox.kind(path.as_ref())? {
        None => Leads::Nowhere,
        Some(Kind::Dir) => Leads::Dir,
        Some(_) if helper(session, "test", &["-x", &path])? => Leads::Program,
        Some(_) => Leads::File,
    })
}

/// Runs a standard utility beside the agent, and says whether it succeeded.
pub fn helper(session: &mut Session, program: &str, args: &[&str]) -> Result<bool> {
    Ok(session.sandbox.exec(Exec::new(program, args, Duration::from_secs(60)))?.ending == Ending::Exited(0))
}

/// One mistake in a configuration.
pub struct Mistake {
    pub name: String,
    /// `None` leaves the parameter out.
    pub value: Option<String>,
    /// As in "without the required parameter x".
    pub circumstances: String,
}

impl Lab<'_> {
    pub fn given(&self, name: &str) -> Option<&str> {
        self.rig.settings.parameters.get(name).map(String::as_str)
    }

    /// The value in use, if it is known.
    pub fn value<'v>(&'v self, parameter: &'v Parameter) -> Option<&'v str> {
        self.given(&parameter.name).or(parameter.default.as_deref())
    }

    /// Each required parameter left out.
    pub fn omissions(&self) -> Vec<Mistake> {
        let required = self
            .metadata
            .parameters
            .iter()
            .filter(|it| it.required && it.default.is_none() && self.given(&it.name).is_some());
        let omit = |it: &Parameter| Mistake {
            name: it.name.clone(),
            value: None,
            circumstances: format!("without the required parameter {}", it.name),
        };
        required.map(omit).take(MAX_VARIED).collect()
    }

    /// Text for each integer and each choice from a list.
    pub fn nonsense(&self) -> Vec<Mistake> {
        let typed = self.metadata.parameters.iter().filter(|it| it.kind != "boolean" && !it.is_deprecated());
        let spoil = |it: &Parameter| {
            let circumstances = format!("with {}={NONSENSE} where {} is due", it.name, it.misfit(NONSENSE)?);
            Some(Mistake { name: it.name.clone(), value: Some(NONSENSE.into()), circumstances })
        };
        typed.filter_map(spoil).take(MAX_VARIED).collect()
    }

    /// Each path leading nowhere, as on a node that lacks the software or the storage.
    pub fn absences(&self) -> Vec<Mistake> {
        let lose = |input: &PathInput| {
            let what =
                if input.leads == Leads::Program { "a program that is not installed" } else { "a path that is absent" };
            Mistake {
                name: input.name.clone(),
                value: Some(input.absent()),
                circumstances: format!("with {} naming {what}", input.name),
            }
        };
        self.survey.paths.iter().map(lose).collect()
    }

    /// Judges a stopped resource once for each mistake.
    pub fn with_each(&self, mistakes: Vec<Mistake>, judge: impl Fn(&mut Case, &Mistake) -> Judged + Sync) -> Judged {
        if mistakes.is_empty() {
            return Halt::inapplicable("none of its parameters can be varied in this way");
        }
        self.need_sandbox()?;
        self.each(mistakes, |mistake| {
            let mut case = self.case(State::Stopped)?;
            case.expect_trouble();
            case.set(&mistake.name, mistake.value.as_deref())?;
            judge(&mut case, &mistake)
                .map_err(|halt| halt.amend(|failure| Failure { cause: None, ..failure.given(&mistake.circumstances) }))
        })
    }
}
