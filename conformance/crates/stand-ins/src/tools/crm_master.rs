//! crm_master, a script that hands its options on to crm_attribute.

use lexopt::Arg::{Long, Short, Value};

use crate::output::ToolError;

/// The arguments for crm_attribute.
///
/// The real script lets the shell split values, and so loses an empty one.
pub fn translate(args: &[String]) -> Result<Vec<String>, ToolError> {
    let usage = |error: lexopt::Error| ToolError::Failed(1, error.to_string());
    let mut parser = lexopt::Parser::from_args(args);
    let mut options = String::from("--lifetime forever");
    let mut resource = std::env::var("OCF_RESOURCE_INSTANCE").unwrap_or_default();
    while let Some(arg) = parser.next().map_err(usage)? {
        let flag = match arg {
            Short(letter) => format!("-{letter}"),
            Long(name) => format!("--{name}"),
            Value(_) => continue,
        };
        let mut value = || -> Result<String, ToolError> {
            let value = parser.value().map_err(usage)?;
            Ok(value.to_string_lossy().into_owned())
        };
        match &*flag {
            "--version" => return Ok(vec![flag]),
            "-r" | "--resource" => resource = value()?,
            "-V" | "--verbose" | "-q" | "-Q" | "--quiet" | "-G" | "--query" | "--get-value"
            | "-D" | "--delete" | "--delete-attr" => options += &format!(" {flag}"),
            "-v" | "--update" | "--attr-value" | "-N" | "--node" | "-U" | "--uname" | "-l"
            | "--lifetime" | "-i" | "--id" | "--attr-id" => {
                options += &format!(" {flag} {}", value()?)
            }
            // It may be an abbreviation of a real option.
            _ if flag.starts_with("--") => {
                return Err(ToolError::Unsupported(format!("the option {flag}")));
            }
            _ => {
                let message = format!("invalid option -- '{}'", &flag[1..]);
                return Err(ToolError::Failed(1, message));
            }
        }
    }
    if resource.is_empty() {
        return Err(ToolError::Unprefixed(
            1,
            "error: No resource specified".into(),
        ));
    }
    Ok(format!("-n master-{resource} {options}")
        .split_ascii_whitespace()
        .map(String::from)
        .collect())
}
