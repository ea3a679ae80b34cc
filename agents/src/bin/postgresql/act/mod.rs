//! The one place where the real server and the cluster are changed.

pub mod files;
mod launch;
mod repair;
mod replication;
mod signals;

use std::time::Duration;

use ocf_sdk::{Explain, Result, Scope};
pub use signals::reload;

use crate::decide::settings;
use crate::gather::notes;
use crate::model::{Action, Memo};
use crate::node::{Gather, Node};
use crate::site::Site;

/// The longest that a slow attribute daemon may hold up an action.
const ATTRIBUTE_PATIENCE: Duration = Duration::from_secs(5);

fn set(site: Site, scope: Scope, purpose: &str, value: Option<&str>) -> Result {
    let (brief, name) = (site.cx.within(ATTRIBUTE_PATIENCE), site.attribute(purpose));
    value.map_or_else(|| brief.delete_attribute(scope, &name), |value| brief.set_attribute(scope, &name, value))
}

/// Pacemaker before and from 2.1.8 write other characters into the CIB differently, and then refuse each other's.
fn portable(line: &str) -> String {
    line.replace('\'', "`").replace(|c: char| !(' '..='~').contains(&c), "?")
}

impl Node for Site<'_> {
    fn act(&self, action: &Action) -> Result {
        let (site, cx) = (*self, self.cx);
        let private = Scope::Private(cx.node());
        cx.debug(format_args!("{action:?}"));
        match action {
            Action::Inform(text) => cx.info(text),
            Action::Warn(text) => cx.warn(text),
            Action::Show(line) => {
                set(site, Scope::Transient(cx.node()), "status", line.as_deref().map(portable).as_deref())?
            }
            Action::WriteRecord(record) | Action::Claim(record) => {
                cx.set_attribute(Scope::Cluster, &site.attribute("primary"), &record.to_string())?
            }
            Action::Publish { term, report } => set(site, private, "position", Some(&report.text(*term)))?,
            Action::WithdrawReport => set(site, private, "position", None)?,
            Action::Announce { term, lead } => set(site, private, "followers", Some(&lead.text(*term)))?,
            Action::WithdrawLead => set(site, private, "followers", None)?,
            Action::RevokeOverrides => {
                cx.members()?.iter().try_for_each(|node| set(site, Scope::Transient(node), "force", None))?
            }
            Action::Score(node, score) => cx.set_score(node, *score)?,

            Action::LowerLimits => launch::lower_limits(site).explain("cannot record the lowered limits")?,
            Action::Launch { raised, uses_archive } => launch::launch(site, raised, *uses_archive)?,
            Action::AskToShutDown => signals::ask_to_shut_down(site),
            Action::ShutDown => signals::shut_down(site)?,
            Action::MakeRoom => signals::evict_idle_client(site),
            Action::BeginRepair { kind, source } => repair::begin(site, *kind, source)?,
            Action::EndRepair => repair::end(site)?,

            Action::DropSlots => replication::provide_slots(site, &[])?,
            Action::Guard => launch::guard(site).and_then(|()| reload(site))?,
            Action::Rest { uses_archive } => replication::rest(site, *uses_archive)?,
            Action::StopReceiver => signals::stop_receiver(site),
            Action::Unblock => replication::unblock(site)?,
            Action::Follow { node, is_primary, uses_archive } => {
                replication::follow(site, node, *is_primary, *uses_archive)?
            }
            Action::Relax => files::reconfigure(site, &settings::relaxed())?,

            Action::RequireStandbys(nodes) => replication::require_standbys(site, nodes)?,
            Action::ProvideSlots(nodes) => {
                replication::provide_slots(site, nodes).explain("cannot create replication slots")?
            }
            Action::AllowRewind => replication::allow_rewind(site).explain("cannot prepare for a rewind")?,
            Action::Promote { timeline } => replication::promote(site, *timeline)?,
            Action::Dismiss(nodes) => replication::dismiss(site, nodes)?,
        }
        Ok(())
    }

    fn remember(&self, memo: &Memo) -> Result {
        let path = self.note(notes::MEMO)?;
        let draft = path.with_added_extension("new");
        std::fs::write(&draft, notes::encode(memo)?)
            .and_then(|()| std::fs::rename(draft, &path))
            .explain(format_args!("cannot write {}", path.display()))
    }

    fn forget(&self) {
        let memo = Memo { shown: None, ..self.memo().cleared() };
        // On a full file system an old memo must still go.
        if self.remember(&memo).is_err() {
            let _ = self.note(notes::MEMO).map(std::fs::remove_file);
        }
    }

    fn pause(&self, waited: u64) -> bool {
        let pause = Duration::from_millis((waited / 8).clamp(2, 100));
        std::thread::sleep(pause.min(self.cx.remaining()));
        !self.cx.remaining().is_zero()
    }
}
