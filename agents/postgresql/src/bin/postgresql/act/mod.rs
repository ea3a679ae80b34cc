//! The one place where the real server and the cluster are changed.

mod archive;
pub mod files;
mod launch;
mod logical;
mod mistakes;
mod repair;
mod replication;
mod role;
mod signals;
mod slots;
mod unlogged;

use std::time::Duration;

use ocf_sdk::election::ElectionAttributes;
use ocf_sdk::{Explain, Result};
pub use replication::refresh_password;
pub use signals::reload;

use crate::decide::settings;
use crate::gather::notes;
use crate::model::{Action, Memo};
use crate::node::{Gather, Node};
use crate::site::Site;

impl Node for Site<'_> {
    fn act(&self, action: &Action) -> Result {
        let site = *self;
        let cx = self.cx;
        let board = ElectionAttributes(self.cx);
        cx.debug(format_args!("{action:?}"));
        match action {
            Action::Inform(text) => cx.info(text),
            Action::Warn(text) => cx.warn(text),
            Action::Show(line) => board.show(line.as_deref())?,
            Action::ShowWarning(line) => board.show_warning(line.as_deref())?,
            Action::WriteRecord(record) | Action::Claim(record) => board.write_record(record)?,
            Action::EnsureHeard => board
                .ensure_heard()
                .explain("the record and the synchronous standbys stay as they are")?,
            Action::Publish { term, report } => board.set_report(Some(&report.text(*term)))?,
            Action::WithdrawReport => board.set_report(None)?,
            Action::Announce { term, lead } => board.set_lead(Some(&lead.text(*term)))?,
            Action::WithdrawLead => board.set_lead(None)?,
            Action::RevokeOverrides => board.revoke_overrides()?,
            Action::WithdrawCopyRequest => board.withdraw_copy_request()?,
            Action::Score(node, score) => cx.set_score(node, *score)?,

            Action::LowerLimits => {
                launch::lower_limits(site).explain("cannot record the lowered limits")?
            }
            Action::Launch {
                raised,
                uses_archive,
            } => launch::launch(site, raised, *uses_archive)?,
            Action::AskToShutDown => signals::ask_to_shut_down(site),
            Action::ShutDown => {
                signals::shut_down(site).and_then(|()| archive::stop_pushing(site))?
            }
            Action::MakeRoom => signals::evict_idle_client(site),
            Action::BeginRepair { kind, source } => repair::begin(site, *kind, source)?,
            Action::EndRepair => repair::end(site)?,
            Action::HandBackSettings => {
                let unused = settings::unused(site.policy().is_sync);
                files::reconfigure_if_changed(
                    site,
                    &[unused, vec![archive::recycling(site)]].concat(),
                )?
            }
            Action::NoteVolumes => launch::note_volumes(site)?,
            Action::NoteFlushed { term, point } => launch::note_flushed(site, *term, *point)?,

            Action::DropSlots => slots::provide(site, &[])?,
            Action::Guard => launch::guard(site).and_then(|()| mistakes::reload(site))?,
            Action::Rest { uses_archive } => replication::rest(site, *uses_archive)?,
            Action::StopReceiver => signals::stop_receiver(site),
            Action::Unblock => replication::unblock(site)?,
            Action::Follow {
                node,
                is_primary,
                uses_archive,
            } => replication::follow(site, node, *is_primary, *uses_archive)?,
            Action::Relax => files::reconfigure(site, &settings::relaxed())?,
            Action::YieldFailoverSlots => logical::yield_slots(site)?,

            Action::RequireStandbys(quorum) => replication::require_standbys(site, quorum)?,
            Action::HoldSubscribers(nodes) => logical::hold_subscribers(site, nodes)?,
            Action::ProvideSlots(nodes) => {
                slots::provide(site, nodes).explain("cannot create replication slots")?
            }
            Action::ReleaseWal(nodes) => {
                slots::release_wal(site, nodes).explain("cannot give up old WAL")?
            }
            Action::ProvideRole => {
                role::provide(site).explain("cannot create the replication role")?
            }
            Action::AllowRewind => {
                role::allow_rewind(site).explain("cannot prepare for a rewind")?
            }
            Action::Promote { timeline, from } => replication::promote(site, *timeline, *from)?,
            Action::Dismiss(nodes) => replication::dismiss(site, nodes)?,

            Action::Spool(names) => {
                archive::spool(site, names).explain("cannot keep WAL for the archive")?
            }
            Action::Unspool(names) => archive::unspool(site, names)?,
            Action::Push(names) => archive::push(site, names)?,
            Action::StopPushing => archive::stop_pushing(site)?,
            Action::GiveUpPushing(names) => archive::give_up(site, names)?,
            Action::SendArchiveNews(nodes, news) => nodes
                .iter()
                .try_for_each(|node| board.send_archive_news(node, &news.text()))?,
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
        let memo = Memo {
            shown: None,
            warning: None,
            ..self.memo().cleared()
        };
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
