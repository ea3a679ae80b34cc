//! stonith_admin, for a cluster in which no node has been fenced.

use ocfkit_source::xml::Element;

use crate::arguments::Arguments;
use crate::attributes::Attributes;
use crate::cluster::SimulatedCluster;
use crate::output::{ToolError, ToolOutput, ToolResult};
use crate::syntax::{Syntax, with_value};

pub const SYNTAX: Syntax = Syntax {
    tool: "stonith_admin",
    options: &[with_value('H', "history")],
    unsupported_options: "agent/a as-node-id/n broadcast/b cleanup/c confirm/C delay/y \
        deregister-level/d deregister/D device/v env-option/e fence/F index/i \
        last/h list-installed/I list-registered/L list-targets/s list/l \
        metadata/M option/o query/Q quiet/q reboot/B register-level/r register/R \
        tag/T timeout/t tolerance unfence/U validate/K",
    letters_with_value: "adehilorstvyBCDFHQRTU",
};

pub fn run(args: &Arguments, _: &SimulatedCluster, _: &mut Attributes) -> ToolResult {
    if !args.has("history") {
        return Err(ToolError::usage("no command given"));
    }
    let history = Element::from_name("list")
        .with_attribute("name", "fencing history")
        .with_attribute("count", 0);
    Ok(ToolOutput::new("0 events found\n", [history]))
}
