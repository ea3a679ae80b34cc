//! pacemakerd, which agents run only to learn the version.

use ocfkit_ocf::Pacemaker;
use ocfkit_source::xml::Element;

use crate::arguments::Arguments;
use crate::attributes::Attributes;
use crate::cluster::SimulatedCluster;
use crate::output::{ToolError, ToolOutput, ToolResult};
use crate::syntax::{Syntax, flag};

pub const SYNTAX: Syntax = Syntax {
    tool: "pacemakerd",
    options: &[flag('F', "features")],
    unsupported_options: "foreground/f pid-file/p shutdown/S standby/s",
    letters_with_value: "p",
};

const AUTHOR: &str = "Andrew Beekhof and the Pacemaker project contributors";

pub fn run(_: &Arguments, _: &SimulatedCluster, _: &mut Attributes) -> ToolResult {
    Err(ToolError::unsupported("starting the cluster"))
}

/// What any tool says to `--version`, and pacemakerd to `--features`. `None` if neither is given.
pub fn version(args: &Arguments, pacemaker: Pacemaker) -> Option<ToolOutput> {
    let text = match args.last_of(&["version", "features"])? {
        "version" => format!("Pacemaker {pacemaker}\nWritten by {AUTHOR}\n"),
        _ => format!(
            "Pacemaker {pacemaker} (Build: ocfkit)\n Supporting v{}: corosync-ge-2\n",
            pacemaker.release().feature_set
        ),
    };
    let element = Element::from_name("version")
        .with_attribute("program", "Pacemaker")
        .with_attribute("version", pacemaker)
        .with_attribute("author", AUTHOR)
        .with_attribute("build", "ocfkit")
        .with_attribute("features", "corosync-ge-2");
    Some(ToolOutput::new(text, [element]))
}
