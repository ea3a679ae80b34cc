//! The tools of which agents use one thing or none.

use ocfkit_source::xml::Element;

use crate::arguments::Takes::*;
use crate::arguments::{Arguments, Syntax};
use crate::attributes::Attributes;
use crate::reply::{Answer, Refusal, Reply};
use crate::state::SimulatedCluster;
use crate::status::{Status, outline};

pub const CRM_SIMULATE: Syntax = Syntax {
    tool: "crm_simulate",
    options: &[('L', "live-check", Nothing), ('S', "simulate", Nothing)],
    others: "all-actions/a in-place/X node-down/d node-fail/f node-up/u op-fail/F op-inject/i pending/j profile/P \
             quiet/Q quorum/q repeat/N run/R save-dotfile/D save-graph/G save-input/I save-output/O set-datetime/t \
             show-attrs/A show-failcounts/c show-scores/s show-utilization/U ticket-activate/e ticket-grant/g \
             ticket-revoke/r ticket-standby/b watchdog/w xml-file/x xml-pipe/p",
    valued: "bdefgiqrtuwxDFGINOP",
};

pub const STONITH_ADMIN: Syntax = Syntax {
    tool: "stonith_admin",
    options: &[('H', "history", Value)],
    others: "agent/a as-node-id/n broadcast/b cleanup/c confirm/C delay/y deregister-level/d deregister/D device/v \
             env-option/e fence/F index/i last/h list-installed/I list-registered/L list-targets/s list/l metadata/M \
             option/o query/Q quiet/q reboot/B register-level/r register/R tag/T timeout/t tolerance unfence/U validate/K",
    valued: "adehilorstvyBCDFHQRTU",
};

pub const PACEMAKERD: Syntax = Syntax {
    tool: "pacemakerd",
    options: &[('F', "features", Nothing)],
    others: "foreground/f pid-file/p shutdown/S standby/s",
    valued: "p",
};

/// The cluster is always at rest.
pub fn crm_simulate(
    args: &Arguments,
    cluster: &SimulatedCluster,
    attributes: &mut Attributes,
) -> Answer {
    if !args.has("live-check") || !args.has("simulate") || args.wants_xml() {
        return Err(Refusal::Unsupported("this form of output".into()));
    }
    let status = Status {
        cluster,
        attributes,
        shows_inactive: true,
    };
    let state =
        |heading| outline(heading, &status.nodes()) + "\n" + &outline("", &status.resources())[2..];
    let transition = "\nTransition Summary:\n\nExecuting Cluster Transition:\n\n";
    Ok(Reply::text(
        state("Current cluster status") + transition + &state("Revised Cluster Status"),
    ))
}

/// No node has been fenced.
pub fn stonith_admin(args: &Arguments, _: &SimulatedCluster, _: &mut Attributes) -> Answer {
    let history = Element::named("list")
        .with("name", "fencing history")
        .with("count", 0);
    if args.has("history") {
        Ok(Reply::new("0 events found\n", [history]))
    } else {
        Err(Refusal::usage("no command given"))
    }
}

pub fn pacemakerd(_: &Arguments, _: &SimulatedCluster, _: &mut Attributes) -> Answer {
    Err(Refusal::Unsupported("starting the cluster".into()))
}

/// What any tool says to `--version`, and pacemakerd to `--features`.
pub fn version(args: &Arguments, cluster: &SimulatedCluster) -> Option<Reply> {
    let pacemaker = cluster.pacemaker;
    let author = "Andrew Beekhof and the Pacemaker project contributors";
    let text = match args.last_of(&["version", "features"])? {
        "version" => format!("Pacemaker {pacemaker}\nWritten by {author}\n"),
        _ => format!(
            "Pacemaker {pacemaker} (Build: ocfkit)\n Supporting v{}: corosync-ge-2\n",
            pacemaker.release().feature_set
        ),
    };
    let element = Element::named("version")
        .with("program", "Pacemaker")
        .with("version", pacemaker)
        .with("author", author);
    Some(Reply::new(
        text,
        [element
            .with("build", "ocfkit")
            .with("features", "corosync-ge-2")],
    ))
}
