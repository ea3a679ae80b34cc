//! One run of a stand-in.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use ocfkit_sandbox::WORK_DIR;

use crate::arguments::{Arguments, Syntax};
use crate::attributes::{Attribute, Attributes};
use crate::reply::{Answer, Refusal, framed};
use crate::state::{SimulatedCluster, ToolCall};
use crate::{
    attrd_updater, cibadmin, crm_attribute, crm_master, crm_mon, crm_node, crm_resource, minor,
};

type Tool = (
    &'static Syntax,
    fn(&Arguments, &SimulatedCluster, &mut Attributes) -> Answer,
);

const TOOLS: [Tool; 9] = [
    (&crm_attribute::SYNTAX, crm_attribute::run),
    (&attrd_updater::SYNTAX, attrd_updater::run),
    (&crm_node::SYNTAX, crm_node::run),
    (&crm_resource::SYNTAX, crm_resource::run),
    (&crm_mon::SYNTAX, crm_mon::run),
    (&cibadmin::SYNTAX, cibadmin::run),
    (&minor::CRM_SIMULATE, minor::crm_simulate),
    (&minor::STONITH_ADMIN, minor::stonith_admin),
    (&minor::PACEMAKERD, minor::pacemakerd),
];
/// The real ones would find no cluster, which would be taken for the agent's fault.
const UNSUPPORTED: [&str; 4] = ["crm_failcount", "crm_standby", "crm_ticket", "crmadmin"];
/// Tells a stand-in outside a sandbox where its state is.
pub const STATE_VARIABLE: &str = "OCFKIT_CLUSTER";

pub fn names() -> impl Iterator<Item = &'static str> {
    TOOLS
        .iter()
        .map(|tool| tool.0.tool)
        .chain(["crm_master"])
        .chain(UNSUPPORTED)
}

pub fn is_stand_in(program: &str) -> bool {
    names().any(|name| name == program)
}

/// A call on its way to an answer.
struct Request {
    /// The tool that speaks, and its arguments.
    command: Vec<String>,
    arguments: Arguments,
    /// Whether the command line was understood, without which there is no XML.
    is_read: bool,
}

impl Request {
    fn answer(&mut self, cluster: &SimulatedCluster, attributes: &mut Attributes) -> Answer {
        if self.command[0] == "crm_master" {
            self.command = [
                vec!["crm_attribute".into()],
                crm_master::translate(&self.command[1..])?,
            ]
            .concat();
        }
        let tool = TOOLS.iter().find(|tool| tool.0.tool == self.command[0]);
        let (syntax, run) = tool.ok_or_else(|| Refusal::Unsupported("any use".into()))?;
        self.arguments
            .read(&self.command[1..], syntax, cluster.pacemaker)?;
        self.is_read = true;
        match (
            self.arguments.value("output-as"),
            minor::version(&self.arguments, cluster),
        ) {
            (Some(form), _) if !matches!(form, "text" | "xml") => {
                Err(Refusal::Unsupported(format!("output as {form}")))
            }
            (_, Some(version)) => Ok(version),
            _ if cluster.failing || cluster.state.is_none() => Err(Refusal::Error(
                102,
                "Could not connect to the cluster: Transport endpoint is not connected".into(),
            )),
            _ => with_own_attributes(cluster, attributes, |all| {
                run(&self.arguments, cluster, all)
            }),
        }
    }
}

/// Pacemaker's own attributes are there for the call, and are stored only if it changes them.
fn with_own_attributes(
    cluster: &SimulatedCluster,
    stored: &mut Attributes,
    call: impl FnOnce(&mut Attributes) -> Answer,
) -> Answer {
    let mut own: Vec<Attribute> = Attributes::own_of(cluster);
    own.retain(|it| stored.0.iter().all(|known| known.id != it.id));
    stored.0.splice(..0, own.clone());
    let answer = call(stored);
    stored.0.retain(|it| {
        own.iter()
            .all(|own| (&own.id, &own.value) != (&it.id, &it.value))
    });
    answer
}

pub fn main(name: &str, args: &[String]) -> Result<u8> {
    let dir = std::env::var_os(STATE_VARIABLE)
        .map_or_else(|| Path::new(WORK_DIR).join("cluster"), PathBuf::from);
    let mut store = File::options()
        .read(true)
        .write(true)
        .open(dir.join("attributes"))?;
    store.lock()?;
    let cluster: SimulatedCluster =
        serde_json::from_str(&std::fs::read_to_string(dir.join("cluster"))?)?;
    let before = std::io::read_to_string(&store)?;
    let mut attributes: Attributes = serde_json::from_str(&before)?;
    let command = [&[name.to_owned()], args].concat();
    let mut request = Request {
        command: command.clone(),
        arguments: Arguments::default(),
        is_read: false,
    };
    let answer = request.answer(&cluster, &mut attributes);
    let after = serde_json::to_string(&attributes)?;
    if after != before.trim_end() {
        // One write, padded rather than truncated, so that a kill cannot leave half a state.
        store.rewind()?;
        store.write_all(
            (after.clone() + &" ".repeat(before.len().saturating_sub(after.len()))).as_bytes(),
        )?;
    }
    let speaker = &request.command[0];
    let mut unsupported = None;
    let (code, reply, error) = match answer {
        Ok(reply) => (0, reply, None),
        Err(Refusal::Error(code, message)) => (
            code,
            Default::default(),
            Some(format!("{speaker}: {message}")),
        ),
        Err(Refusal::Bare(code, message)) => (code, Default::default(), Some(message)),
        Err(Refusal::Unsupported(what)) => {
            let error = format!(
                "{name}: ocfkit's stand-in does not support {}",
                unsupported.insert(what)
            );
            (3, Default::default(), Some(error))
        }
    };
    let is_xml = request.is_read && request.arguments.wants_xml() && unsupported.is_none();
    let (stdout, stderr) = match is_xml {
        true => (
            framed(
                &request.command,
                cluster.pacemaker,
                reply.xml,
                code,
                error.as_deref(),
            ),
            String::new(),
        ),
        false => (reply.text, error.map_or(reply.remark, |error| error + "\n")),
    };
    let call = ToolCall {
        command,
        code,
        unsupported,
        lack: request.arguments.lack,
    };
    File::options()
        .append(true)
        .open(dir.join("calls"))?
        .write_all((serde_json::to_string(&call)? + "\n").as_bytes())?;
    drop(store);
    // A reader that has seen enough may have closed the pipe.
    let _ = std::io::stdout().write_all(stdout.as_bytes());
    let _ = write!(std::io::stderr(), "{}{stderr}", request.arguments.warnings);
    Ok(code)
}
