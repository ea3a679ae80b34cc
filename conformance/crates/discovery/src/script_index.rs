//! Decides which scripts of a directory are agents, by how they load one another.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use ocfkit_findings::LeftOutReason;
use ocfkit_source::text::file_name;

use crate::file_role::has_suffix;
use crate::libraries::find_reachable_libraries;
use crate::script_text::{MAX_SCRIPT_BYTES, read_text, sourced_file};
use crate::signs::ScriptSigns;
use crate::template;
use crate::tree::is_in_provider_dir;

const SCRIPT_SUFFIXES: [&str; 4] = ["sh", "py", "pl", "bash"];

/// The scripts of a directory, by the names under which others load them.
#[derive(Default)]
pub struct ScriptIndex<'a> {
    /// Those that hold the code of an agent.
    agent_like: HashMap<String, &'a ScriptSigns>,
    /// The files that scripts with any sign of an agent load.
    sourced_files: HashSet<&'a str>,
    /// The Python modules that those import.
    imported_modules: HashSet<&'a str>,
}

impl<'a> ScriptIndex<'a> {
    pub fn add(&mut self, path: &Path, signs: &'a ScriptSigns) {
        if signs.looks_like_agent() {
            self.agent_like
                .insert(template::installed_name(path), signs);
        }
        if signs.has_any_agent_sign() {
            self.sourced_files
                .extend(signs.sourced_files.iter().map(String::as_str));
            self.imported_modules
                .extend(signs.imports.iter().map(String::as_str));
        }
    }

    /// `None` for an agent.
    pub fn reason_to_leave_out(&self, path: &Path, signs: &ScriptSigns) -> Option<LeftOutReason> {
        let name = template::installed_name(path);
        let is_offered_by_pacemaker = is_in_provider_dir(path);
        if signs.is_library || (self.is_used_as_library(&name, signs) && !is_offered_by_pacemaker) {
            return Some(LeftOutReason::Library);
        }
        if signs.looks_like_agent() || self.delegates_to_agent(path, signs) {
            return None;
        }
        if is_offered_by_pacemaker && !has_suffix(&name, &SCRIPT_SUFFIXES) {
            return None;
        }
        // It may be a thin front of that agent, or a tool that borrows from it.
        let imports_agent = signs
            .imports
            .iter()
            .any(|module| self.agent_like.contains_key(&format!("{module}.py")));
        if signs.dispatches() || imports_agent || is_offered_by_pacemaker {
            Some(LeftOutReason::Doubtful)
        } else {
            Some(LeftOutReason::OtherProgram)
        }
    }

    fn is_used_as_library(&self, name: &str, signs: &ScriptSigns) -> bool {
        let module = name.split('.').next().unwrap_or_default();
        let is_imported = signs.is_importable && self.imported_modules.contains(module);
        // Agents may share one file that picks the action, and load it last.
        let is_sourced = self.sourced_files.contains(name) && !signs.holds_metadata;
        is_imported || is_sourced
    }

    /// Whether the script ends by passing its action on to another agent, or to a library that
    /// makes an agent of it.
    fn delegates_to_agent(&self, path: &Path, signs: &ScriptSigns) -> bool {
        let last_command = signs.last_command.trim_start_matches("exec ");
        let sourced = sourced_file(last_command);
        let callee = sourced
            .or(last_command.split_whitespace().next())
            .unwrap_or_default()
            .trim_matches(['"', '\'']);
        let passes_arguments = ["$@", "$*", "$1"]
            .iter()
            .any(|arguments| last_command.contains(arguments));
        let passes_action = sourced.is_some() || passes_arguments;

        let callee_is_agent =
            callee.contains("/resource.d/") || self.agent_like.contains_key(file_name(callee));
        if passes_action && callee_is_agent {
            return true;
        }
        if self.loads_indexed_framework(signs, callee) {
            return true;
        }
        // The library may lie outside of the directory.
        let may_call_framework =
            !signs.sourced_files.is_empty() && (passes_action || last_command == callee);
        may_call_framework && loads_framework_from_disk(path, callee)
    }

    fn loads_indexed_framework(&self, signs: &ScriptSigns, function: &str) -> bool {
        signs
            .sourced_files
            .iter()
            .filter_map(|name| self.agent_like.get(name))
            .any(|library| library.is_framework_for(function))
    }
}

fn loads_framework_from_disk(script: &Path, function: &str) -> bool {
    let libraries = find_reachable_libraries(script, &read_text(script, MAX_SCRIPT_BYTES));
    libraries.iter().any(|library| {
        let text = read_text(library, MAX_SCRIPT_BYTES);
        ScriptSigns::scan("", &text).is_framework_for(function)
    })
}
