//! crm_mon, once.

use ocfkit_source::xml::Element;

use crate::arguments::Takes::*;
use crate::arguments::{Arguments, Syntax};
use crate::attributes::Attributes;
use crate::reply::{Answer, Refusal, Reply};
use crate::state::SimulatedCluster;
use crate::status::Status;

pub const SYNTAX: Syntax = Syntax {
    tool: "crm_mon",
    options: &[
        ('1', "one-shot", Nothing),
        ('X', "as-xml", Nothing),
        ('r', "inactive", Nothing),
        ('n', "group-by-node", Nothing),
        ('A', "show-node-attributes", Nothing),
        ('f', "failcounts", Nothing),
    ],
    others: "as-html/h brief/b daemonize/d disable-ncurses/N exclude/U external-agent/E external-recipient/e \
             fence-history/m hide-headers/D include/I interval/i neg-locations/L node operations/o \
             pending/j pid-file/p quiet/Q resource show-description show-detail/R simple-status/s tickets/c \
             timing-details/t watch-fencing/W web-cgi/w xml-file/x",
    valued: "ehimpxEILU",
};

pub fn run(args: &Arguments, cluster: &SimulatedCluster, attributes: &mut Attributes) -> Answer {
    // An agent may pipe a CIB in; it is the one that cibadmin gave it.
    if std::env::var("CIB_file").is_ok_and(|file| file == "/dev/stdin") {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
    }
    let status = Status {
        cluster,
        attributes,
        shows_inactive: args.has("inactive") || args.wants_xml(),
    };
    let is_by_node = args.has("group-by-node");
    if is_by_node && (status.shows_inactive || args.has("as-xml")) {
        Err(Refusal::Unsupported(
            "--group-by-node with inactive resources or XML".into(),
        ))
    } else if args.has("as-xml") {
        Ok(Reply::text(
            Element::named("crm_mon")
                .with("version", cluster.pacemaker)
                .holding(status.xml())
                .to_xml(),
        ))
    } else if args.wants_xml() {
        Ok(Reply::new("", status.xml()))
    } else if args.has("one-shot") {
        let attributes = status
            .attributes()
            .filter(|_| args.has("show-node-attributes"));
        let failures = args
            .has("failcounts")
            .then(|| "Migration Summary:\n".into());
        let lists = if is_by_node {
            vec![status.by_node()]
        } else {
            vec![status.nodes(), status.resources()]
        };
        let parts = [status.summary()]
            .into_iter()
            .chain(lists)
            .chain(attributes)
            .chain(failures);
        Ok(Reply::text(Vec::from_iter(parts).join("\n")))
    } else {
        Err(Refusal::Unsupported("this form of output".into()))
    }
}
