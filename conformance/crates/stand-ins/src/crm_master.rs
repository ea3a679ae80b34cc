//! crm_master, a script that hands its options on to crm_attribute.

use lexopt::Arg::{Long, Short, Value};

use crate::reply::Refusal;

/// The arguments for crm_attribute. The script lets the shell split values, and so loses an empty one.
pub fn translate(args: &[String]) -> Result<Vec<String>, Refusal> {
    let usage = |error: lexopt::Error| Refusal::Error(1, error.to_string());
    let mut parser = lexopt::Parser::from_args(args);
    let mut options = String::from("--lifetime forever");
    let mut resource = std::env::var("OCF_RESOURCE_INSTANCE").unwrap_or_default();
    while let Some(arg) = parser.next().map_err(usage)? {
        let flag = match arg {
            Short(letter) => format!("-{letter}"),
            Long(name) => format!("--{name}"),
            Value(_) => continue,
        };
        let mut value = || {
            parser
                .value()
                .map(|it| it.to_string_lossy().into_owned())
                .map_err(usage)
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
            // It may be short for one.
            _ if flag.starts_with("--") => {
                return Err(Refusal::Unsupported(format!("the option {flag}")));
            }
            _ => {
                return Err(Refusal::Error(
                    1,
                    format!("invalid option -- '{}'", &flag[1..]),
                ));
            }
        }
    }
    if resource.is_empty() {
        return Err(Refusal::Bare(1, "error: No resource specified".into()));
    }
    Ok(format!("-n master-{resource} {options}")
        .split_ascii_whitespace()
        .map(String::from)
        .collect())
}
