//! The bash that a part of an ocft configuration stands for.

use std::path::Path;

use ocfkit_source::text::quote;

use super::config::{Case, Config, Statement};
use super::latin1;

const LIBRARY: &str = include_str!("library.sh");
const DEFAULT_HANG_SECONDS: u32 = 20;

/// What comes before the set-up, the clean-up and every case.
pub fn prelude(config: &Config, ocf_root: &Path, work_dir: &Path) -> String {
    let agent_dir = match &config.agent_root {
        Some(dir) => dir.clone(),
        None => latin1::from_os_str(ocf_root.join("resource.d/heartbeat")),
    };
    let quote_path = |path: &Path| quote(&latin1::from_os_str(path)).into_owned();
    format!(
        "export OCF_ROOT={ocf_root} OCF_RESOURCE_TYPE={agent}\n\
         __OCFT__dir={agent_dir}\n\
         __OCFT__work={work_dir}\n\
         __OCFT__limit={limit}\n\
         {LIBRARY}\n\
         {variables}",
        ocf_root = quote_path(ocf_root),
        agent = quote(&config.agent),
        agent_dir = quote(&agent_dir),
        work_dir = quote_path(work_dir),
        limit = config.hang_timeout.unwrap_or(DEFAULT_HANG_SECONDS),
        variables = config.variables,
    )
}

/// Runs the code, and ends the script with an error that names `label` if it fails.
pub fn checked(label: &str, code: &str) -> String {
    // The code may end in a comment, so what follows it starts a new line.
    format!("{code}\n__OCFT__require $? {}\n", quote(label))
}

pub fn case(case: &Case) -> String {
    case.statements.iter().map(statement).collect()
}

fn statement(statement: &Statement) -> String {
    let checked_command = |code: &str| checked(code, code);
    match statement {
        Statement::Env(assignment) => checked_command(&format!("export {assignment}")),
        Statement::Unenv(names) => checked_command(&format!("unset {names}")),
        Statement::Bash(code) => checked_command(code),
        Statement::BashAtExit(code) => {
            format!(
                "__OCFT__at_exit=({} \"${{__OCFT__at_exit[@]}}\")\n",
                quote(code)
            )
        }
        Statement::AgentRun { action, expected } => match expected {
            Some(expected) => format!("__OCFT__expect {} {}\n", quote(action), quote(expected)),
            None => format!("__OCFT__arrange {}\n", quote(action)),
        },
        Statement::Remote(_) => String::new(),
    }
}
