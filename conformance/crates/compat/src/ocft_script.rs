//! The bash that a part of an ocft configuration stands for.

use std::path::Path;

use ocfkit_source::text::quote;

use crate::ocft_config::{Case, Config, Statement, raw};

const LIBRARY: &str = include_str!("ocft-library.sh");

/// What comes before the set-up, the clean-up and every case.
pub fn prelude(config: &Config, root: &Path, work_dir: &Path) -> String {
    let dir = config
        .agent_root
        .clone()
        .unwrap_or_else(|| raw(root.join("resource.d/heartbeat")));
    let [root, agent, dir, work] =
        [&raw(root), &config.agent, &dir, &raw(work_dir)].map(|word| quote(word).into_owned());
    let limit = config.hang_timeout.unwrap_or(20);
    let own = format!("__OCFT__dir={dir}\n__OCFT__work={work}\n__OCFT__limit={limit}");
    format!(
        "export OCF_ROOT={root} OCF_RESOURCE_TYPE={agent}\n{own}\n{LIBRARY}\n{}",
        config.variables
    )
}

pub fn section(name: &str, code: &str) -> String {
    format!("{code}\n__OCFT__require $? {name}\n")
}

pub fn case(case: &Case) -> String {
    // Raw code may end in a comment, so what follows it starts a new line.
    let line = |statement: &Statement| match statement {
        Statement::Env(code) => {
            section(&quote(&format!("export {code}")), &format!("export {code}"))
        }
        Statement::Unenv(code) => {
            section(&quote(&format!("unset {code}")), &format!("unset {code}"))
        }
        Statement::Bash(code) => section(&quote(code), code),
        Statement::BashAtExit(code) => format!(
            "__OCFT__at_exit=({} \"${{__OCFT__at_exit[@]}}\")\n",
            quote(code)
        ),
        Statement::AgentRun(action, Some(expected)) => {
            format!("__OCFT__expect {} {}\n", quote(action), quote(expected))
        }
        Statement::AgentRun(action, None) => format!("__OCFT__arrange {}\n", quote(action)),
        Statement::Remote(..) => String::new(),
    };
    case.statements.iter().map(line).collect()
}
