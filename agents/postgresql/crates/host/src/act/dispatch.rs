//! Each action, mapped to what carries it out.

use std::fs;
use std::time::Duration;

use ocf_sdk::election::ElectionAttributes;
use ocf_sdk::{Explain, Result};
use ocfkit_pg_core::decide::settings;
use ocfkit_pg_core::model::{Action, Memo};
use ocfkit_pg_core::node::{Gather, Node};

use super::{archive, files, launch, logical, mistakes, repair, replication, role, signals, slots};
use crate::gather::notes;
use crate::local_node::LocalNode;
use crate::messages::Message;
use crate::paths::with_suffix;
use crate::versioned;

impl Node for LocalNode<'_> {
    fn act(&self, action: &Action) -> Result {
        let local = *self;
        let cx = self.cx;
        let attributes = ElectionAttributes(self.cx);
        cx.debug(format_args!("{action:?}"));
        match action {
            Action::Inform(text) => cx.info(text),
            Action::Warn(text) => cx.warn(text),
            Action::ShowStatus(line) => attributes.show_status(line.as_deref())?,
            Action::ShowWarning(line) => attributes.show_warning(line.as_deref())?,
            Action::WriteRecord(record) | Action::ClaimFirstPrimary(record) => {
                attributes.write_record(record)?
            }
            Action::EnsureHeard => attributes
                .ensure_not_isolated()
                .explain("the record and the synchronous standbys stay as they are")?,
            Action::PublishReport { term, report } => {
                attributes.set_report(Some(&report.format_for_term(*term)))?
            }
            Action::WithdrawReport => attributes.set_report(None)?,
            Action::Announce { term, announcement } => {
                attributes.set_primary_announcement(Some(&announcement.text(*term)))?
            }
            Action::WithdrawAnnouncement => attributes.set_primary_announcement(None)?,
            Action::RevokeOverrides => attributes.revoke_overrides()?,
            Action::WithdrawCopyRequest => Message::CopyRequest.discard(cx)?,
            Action::Score(node, score) => cx.set_score(node, *score)?,

            Action::LowerLimits => {
                launch::lower_limits(local).explain("cannot record the lowered limits")?
            }
            Action::Launch {
                raised,
                uses_archive,
            } => launch::launch(local, raised, *uses_archive)?,
            Action::AskToShutDown => signals::ask_to_shut_down(local),
            Action::ShutDown => {
                signals::shut_down(local)?;
                archive::stop_pushing(local)?;
            }
            Action::EvictIdleClient => signals::evict_idle_client(local),
            Action::BeginRepair { kind, source } => repair::begin(local, *kind, source)?,
            Action::EndRepair => repair::end(local)?,
            Action::HandBackSettings => {
                let mut changes = settings::unused(local.policy().is_sync);
                changes.push(archive::recycling(local));
                files::reconfigure_if_changed(local, &changes)?;
            }
            Action::NoteVolumes => launch::note_volumes(local)?,
            Action::NoteFlushed { term, point } => launch::note_flushed(local, *term, *point)?,

            Action::DropSlots => slots::provide(local, &[])?,
            Action::GuardRecovery => {
                launch::guard(local)?;
                mistakes::reload(local)?;
            }
            Action::StopStreaming { uses_archive } => {
                replication::stop_streaming(local, *uses_archive)?
            }
            Action::StopReceiver => signals::stop_receiver(local),
            Action::UnblockReplay => replication::unblock_replay(local)?,
            Action::Follow {
                node,
                is_primary,
                uses_archive,
            } => replication::follow(local, node, *is_primary, *uses_archive)?,
            Action::RestoreReplaySettings => {
                files::reconfigure(local, &settings::restored_replay())?
            }
            Action::YieldFailoverSlots => logical::yield_slots(local)?,

            Action::RequireStandbys(quorum) => replication::require_standbys(local, quorum)?,
            Action::HoldSubscribers(nodes) => logical::hold_subscribers(local, nodes)?,
            Action::ProvideSlots(nodes) => {
                slots::provide(local, nodes).explain("cannot create replication slots")?
            }
            Action::ReleaseWal(nodes) => {
                slots::release_wal(local, nodes).explain("cannot give up old WAL")?
            }
            Action::ProvideRole => {
                role::provide(local).explain("cannot create the replication role")?
            }
            Action::AllowRewind => {
                role::allow_rewind(local).explain("cannot prepare for a rewind")?
            }
            Action::Promote { timeline, from } => replication::promote(local, *timeline, *from)?,
            Action::DisconnectStandbys(nodes) => replication::disconnect_standbys(local, nodes)?,

            Action::Spool(names) => {
                archive::spool(local, names).explain("cannot keep WAL for the archive")?
            }
            Action::Unspool(names) => archive::unspool(local, names)?,
            Action::Push(names) => archive::push(local, names)?,
            Action::StopPushing => archive::stop_pushing(local)?,
            Action::GiveUpPushing(names) => archive::give_up(local, names)?,
            Action::SendArchiveNews(nodes, news) => {
                for node in nodes {
                    Message::ArchiveProgress.send(cx, node, &news.text())?;
                }
            }
        }
        Ok(())
    }

    fn save_memo(&self, memo: &Memo) -> Result {
        let path = self.state_file(notes::MEMO)?;
        let draft = with_suffix(&path, "new");
        fs::write(&draft, versioned::encode(memo)?)
            .and_then(|()| fs::rename(draft, &path))
            .explain(format_args!("cannot write {}", path.display()))
    }

    fn clear_memo(&self) {
        let memo = Memo {
            shown_status: None,
            warning: None,
            ..self.memo().cleared()
        };
        // On a full file system an old memo must still go.
        if self.save_memo(&memo).is_err()
            && let Ok(path) = self.state_file(notes::MEMO)
        {
            let _ = fs::remove_file(path);
        }
    }

    fn pause(&self, waited: u64) -> bool {
        let pause = Duration::from_millis((waited / 8).clamp(2, 100));
        std::thread::sleep(pause.min(self.cx.remaining()));
        !self.cx.remaining().is_zero()
    }
}
