//! One run of a stand-in.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use ocfkit_ocf::Pacemaker;
use ocfkit_sandbox::WORK_DIR;
use rustix::fs::{FlockOperation, flock};

use crate::arguments::Arguments;
use crate::attributes::Attributes;
use crate::cluster::{SimulatedCluster, ToolCall};
use crate::output::{ToolError, ToolOutput, ToolResult, exit_code, xml_result};
use crate::state_dir::{self, ATTRIBUTES_FILE, CALLS_FILE, CLUSTER_FILE};
use crate::syntax::Syntax;
use crate::tools::{
    attrd_updater, cibadmin, crm_attribute, crm_master, crm_mon, crm_node, crm_resource,
    crm_simulate, pacemakerd, stonith_admin,
};

type RunTool = fn(&Arguments, &SimulatedCluster, &mut Attributes) -> ToolResult;

const TOOLS: [(&Syntax, RunTool); 9] = [
    (&crm_attribute::SYNTAX, crm_attribute::run),
    (&attrd_updater::SYNTAX, attrd_updater::run),
    (&crm_node::SYNTAX, crm_node::run),
    (&crm_resource::SYNTAX, crm_resource::run),
    (&crm_mon::SYNTAX, crm_mon::run),
    (&cibadmin::SYNTAX, cibadmin::run),
    (&crm_simulate::SYNTAX, crm_simulate::run),
    (&stonith_admin::SYNTAX, stonith_admin::run),
    (&pacemakerd::SYNTAX, pacemakerd::run),
];
/// These refuse every call. The real ones would find no cluster, and the agent would be blamed.
const UNSUPPORTED_TOOLS: [&str; 4] = ["crm_failcount", "crm_standby", "crm_ticket", "crmadmin"];

pub fn tool_names() -> impl Iterator<Item = &'static str> {
    TOOLS
        .iter()
        .map(|(syntax, _)| syntax.tool)
        .chain(["crm_master"])
        .chain(UNSUPPORTED_TOOLS)
}

pub fn is_stand_in(program: &str) -> bool {
    tool_names().any(|name| name == program)
}

/// Runs the stand-in of this name, and returns its exit code.
pub fn main(name: &str, args: &[String]) -> Result<u8> {
    let dir = match std::env::var_os(state_dir::VARIABLE) {
        Some(dir) => PathBuf::from(dir),
        None => Path::new(WORK_DIR).join(state_dir::NAME),
    };
    let mut attributes_file = File::options()
        .read(true)
        .write(true)
        .open(dir.join(ATTRIBUTES_FILE))?;
    flock(&attributes_file, FlockOperation::LockExclusive)?;
    let cluster: SimulatedCluster =
        serde_json::from_str(&fs::read_to_string(dir.join(CLUSTER_FILE))?)?;
    let stored = io::read_to_string(&attributes_file)?;
    let mut attributes: Attributes = serde_json::from_str(&stored)?;

    let command = [&[name.to_owned()], args].concat();
    let mut invocation = Invocation::new(command.clone());
    let result = invocation.execute(&cluster, &mut attributes);
    save_attributes(&mut attributes_file, &stored, &attributes)?;

    let unsupported = match &result {
        Err(ToolError::Unsupported(what)) => Some(what.clone()),
        _ => None,
    };
    let response = invocation.render(result, name, cluster.pacemaker);
    let call = ToolCall {
        command,
        code: response.code,
        unsupported,
        release_difference: invocation.arguments.release_difference,
    };
    append_call(&dir, &call)?;
    // Unlocked before printing, since the reader of a pipe may be another stand-in.
    drop(attributes_file);
    // A reader that has seen enough may have closed the pipe.
    let _ = io::stdout().write_all(response.stdout.as_bytes());
    let warnings = invocation.arguments.warnings;
    let _ = write!(io::stderr(), "{warnings}{}", response.stderr);
    Ok(response.code)
}

fn save_attributes(file: &mut File, stored: &str, attributes: &Attributes) -> Result<()> {
    let mut text = serde_json::to_string(attributes)?;
    if text != stored.trim_end() {
        // One write, padded rather than truncated, so that a kill cannot leave half a state.
        text += &" ".repeat(stored.len().saturating_sub(text.len()));
        file.rewind()?;
        file.write_all(text.as_bytes())?;
    }
    Ok(())
}

fn append_call(dir: &Path, call: &ToolCall) -> Result<()> {
    let mut file = File::options().append(true).open(dir.join(CALLS_FILE))?;
    let line = serde_json::to_string(call)? + "\n";
    Ok(file.write_all(line.as_bytes())?)
}

/// What the process prints, and exits with.
struct Response {
    code: u8,
    stdout: String,
    stderr: String,
}

/// A command line that is being handled.
struct Invocation {
    /// The tool and its arguments. For `crm_master`, this becomes the `crm_attribute` that it runs.
    command: Vec<String>,
    arguments: Arguments,
    /// Whether the command line was understood, without which there is no XML.
    is_parsed: bool,
}

impl Invocation {
    fn new(command: Vec<String>) -> Self {
        Self {
            command,
            arguments: Arguments::default(),
            is_parsed: false,
        }
    }

    fn execute(&mut self, cluster: &SimulatedCluster, attributes: &mut Attributes) -> ToolResult {
        if self.command[0] == "crm_master" {
            self.command = crm_master::translate(&self.command[1..])?;
            self.command.insert(0, "crm_attribute".into());
        }
        let (syntax, run) = TOOLS
            .iter()
            .find(|(syntax, _)| syntax.tool == self.command[0])
            .ok_or_else(|| ToolError::unsupported("any use"))?;
        self.arguments
            .parse(&self.command[1..], syntax, cluster.pacemaker)?;
        self.is_parsed = true;

        let args = &self.arguments;
        if let Some(format) = args.value("output-as")
            && !matches!(format, "text" | "xml")
        {
            return Err(ToolError::unsupported(format!("output as {format}")));
        }
        if let Some(version) = pacemakerd::version(args, cluster.pacemaker) {
            return Ok(version);
        }
        if cluster.failing || cluster.state.is_none() {
            let message = "Could not connect to the cluster: Transport endpoint is not connected";
            return Err(ToolError::Failed(exit_code::DISCONNECTED, message.into()));
        }
        attributes.with_built_in(cluster, |all| run(args, cluster, all))
    }

    /// `called_as` is the name under which the stand-in was run.
    fn render(&self, result: ToolResult, called_as: &str, pacemaker: Pacemaker) -> Response {
        let is_xml = self.is_parsed
            && self.arguments.wants_xml()
            && !matches!(result, Err(ToolError::Unsupported(_)));
        let (code, output, error) = match result {
            Ok(output) => (0, output, None),
            Err(error) => {
                let (code, message) = self.describe_error(error, called_as);
                (code, ToolOutput::default(), Some(message))
            }
        };
        if is_xml {
            return Response {
                code,
                stdout: xml_result(&self.command, pacemaker, output.xml, code, error.as_deref()),
                stderr: String::new(),
            };
        }
        Response {
            code,
            stdout: output.text,
            stderr: error.map_or(output.stderr, |error| error + "\n"),
        }
    }

    /// The exit code and the message.
    fn describe_error(&self, error: ToolError, called_as: &str) -> (u8, String) {
        match error {
            ToolError::Failed(code, message) => (code, format!("{}: {message}", self.command[0])),
            ToolError::Unprefixed(code, message) => (code, message),
            ToolError::Unsupported(what) => (
                exit_code::UNIMPLEMENTED,
                format!("{called_as}: ocfkit's stand-in does not support {what}"),
            ),
        }
    }
}
