//! Applies the rules about metadata to agents, XML files and directories of them.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{description, rules};
use crate::driver::{Agent, Chosen, Description, Settings, checkout, describe_all};
use crate::finding::{Baseline, Selection, Subject};

pub fn lint(
    paths: &[String],
    root: Option<&Path>,
    settings: &Settings,
    chosen: &Chosen,
    selection: &Selection,
    baseline: Option<&Baseline>,
) -> Result<Vec<Subject>> {
    chosen.judge(settings, selection, |settings, selection| lint_for_one(paths, root, &settings, &selection, baseline))
}

fn lint_for_one(
    paths: &[String],
    root: Option<&Path>,
    settings: &Settings,
    selection: &Selection,
    baseline: Option<&Baseline>,
) -> Result<Vec<Subject>> {
    let (mut agents, mut documents, mut unusable, mut seen) = (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
    for path in paths {
        for name in expand(path)? {
            if is_xml(name.as_ref())
                || (Path::new(&name).is_file() && !is_executable(name.as_ref()) && !starts_as_program(&name))
            {
                documents.extend(seen.insert(PathBuf::from(&name)).then_some(name));
            } else {
                match Agent::find(&name, root) {
                    Ok(agent) => agents.extend(seen.insert(agent.source.clone()).then_some(agent)),
                    // One bad file in a directory must not hide the findings of the rest.
                    Err(error) if name != *path => unusable.push(Subject::hindered(name, error)),
                    Err(error) => return Err(error),
                }
            }
        }
    }
    let rules: Vec<_> = rules::all().filter(|rule| rule.is_lint()).collect();
    let judge = |name: String, description: Result<Description>| match description {
        Ok(description) => {
            let earlier = baseline.and_then(|baseline| baseline.interface(&name));
            let mut subject = description::judge(name, &Description { earlier, ..description }, &rules, selection);
            selection.apply(&mut subject);
            subject
        }
        Err(error) => Subject::hindered(name, error),
    };
    let mut subjects = describe_all(&agents, settings, |agent, description| judge(agent.name(), description))?;
    for name in documents {
        match Description::of_file(name.as_ref()) {
            Err(error) if seen.len() == 1 && paths.contains(&name) => return Err(error),
            description => subjects.push(judge(name, description)),
        }
    }
    subjects.extend(unusable);
    Ok(subjects)
}

fn is_xml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|facts| facts.is_file() && facts.permissions().mode() & 0o111 != 0)
}

fn starts_as_program(path: &str) -> bool {
    let head = crate::files::head(path.as_ref());
    head.starts_with(b"#!") || head.starts_with(b"\x7fELF")
}

/// The agents and XML files in a directory, or else the path itself.
fn expand(given: &str) -> Result<Vec<String>> {
    let path = Path::new(given);
    if !path.is_dir() {
        return Ok(vec![given.into()]);
    }
    // A staged tree also holds programs that are no agents.
    let trees = ["usr/lib/ocf/resource.d", "resource.d"].map(|inner| path.join(inner));
    let dir = trees.into_iter().find(|dir| dir.is_dir()).unwrap_or(path.into());
    let is_shown = |path: &Path| !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(dir)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|it| it.depth() == 0 || is_shown(it.path()))
    {
        let path = match entry {
            Ok(entry) => entry.into_path(),
            Err(error) if error.loop_ancestor().is_some() => continue,
            // A link that leads nowhere may have been an agent, and is reported as one that cannot be found.
            Err(ref error) if let Some(link) = error.path().filter(|path| path.is_symlink() && !path.exists()) => {
                found.extend(is_shown(link).then(|| link.to_string_lossy().into_owned()));
                continue;
            }
            Err(error) => return Err(anyhow::Error::from(error).context(format!("cannot list {given}"))),
        };
        let name = path.to_string_lossy().into_owned();
        // A program in a provider's directory is meant as an agent, even if it has lost its mode.
        let is_installed =
            path.ancestors().nth(2).is_some_and(|dir| dir.ends_with("resource.d")) && path.extension().is_none();
        let is_program =
            is_executable(&path) || ((is_installed || checkout::is_template(&path)) && starts_as_program(&name));
        let is_library = checkout::is_library(&path) && path.parent().is_some_and(checkout::has_library);
        let is_built = path.with_added_extension("in").is_file();
        if path.is_file() && (is_xml(&path) || (is_program && !is_library && !is_built)) {
            found.push(name);
        }
    }
    ensure!(!found.is_empty(), "{given} holds no executable agent and no XML file");
    Ok(found)
}
