//! Live migration, which only some agents can do.

use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::Action;

use crate::context::Context;

pub const SUPPORTED: RuleInfo = RuleInfo {
    name: "migration-supported",
    level: Level::Should,
    summary: "a resource with allow-migrate has an agent that can migrate",
    source: "The agent's metadata",
    explanation: "allow-migrate does not permit a resource to move, which it always may. It makes Pacemaker move it \
                  with migrate_to and migrate_from in place of stop and start. An agent without these actions fails \
                  each move, and is then recovered.",
};

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    for (index, resource) in cib.primitives() {
        if cib.meta_flag(index, "allow-migrate") != Some(true)
            || cib.is_cloned(index)
            || resource.is_fence_device()
        {
            continue;
        }
        let cannot_migrate = match context.metadata(resource) {
            Some(metadata) => !metadata.advertises(&Action::MigrateTo),
            None => resource.is_system_service(),
        };
        if cannot_migrate {
            findings.push(context.fail_with_remedy(
                &SUPPORTED,
                resource.flaw(format!(
                    "{} has allow-migrate, but {} cannot migrate",
                    resource.id, resource.agent
                )),
                "a planned move calls migrate_to, which fails",
                format!("allow-migrate=false on {}", resource.id),
            ));
        }
    }
}
