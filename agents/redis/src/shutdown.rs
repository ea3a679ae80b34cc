//! Ending the server. Where it cannot save, it takes a signal and keeps running, so it is asked through its socket.

use std::time::Duration;

use ocf_sdk::{Context, Replicated, Result};

use crate::server::{Server, Trouble};
use crate::{Redis, volume};

const LAST_WORDS: Duration = Duration::from_secs(1);
/// Longer than the server waits for lagging replicas before it tries to save.
const WITHOUT_SAVING: Duration = Duration::from_secs(12);

impl Redis {
    pub fn shut_down(&self, cx: &Context) -> Result {
        let brief = cx.within(LAST_WORDS);
        if let Err(Trouble::Blocked) = self.unblock(&brief) {
            // It would not get round to a signal, and what the script has half done must not be saved.
            let _ = self.order(&brief, &["SHUTDOWN", "NOSAVE"]);
        }
        let _ = self.follow(&brief, None);
        let is_volume_broken = volume::fault(&self.directory).is_some();
        if self.info(&cx.within(LAST_WORDS)).is_ok() {
            self.ask_to_end(cx, is_volume_broken);
        }
        // The signals are for a server that cannot be asked, and for what it leaves behind.
        let daemon = self.daemon(cx);
        if is_volume_broken {
            daemon.grace(WITHOUT_SAVING).stop()
        } else {
            daemon.stop()
        }
    }

    fn ask_to_end(&self, cx: &Context, is_volume_broken: bool) {
        let mut is_refused = false;
        // While it writes its first journal after a full copy, it refuses to end, and forgets that it was asked.
        let _ = cx.within(cx.remaining() / 2).wait_until("its journal", || {
            let was_writing = self
                .info(&cx.within(LAST_WORDS))
                .is_ok_and(|info| !info.sight().is_journal_whole);
            is_refused = matches!(self.order(cx, &["SHUTDOWN"]), Err(Trouble::Refused(_)));
            Ok(!is_refused || !was_writing || is_volume_broken)
        });
        if is_refused {
            cx.warn(
                "the server refuses to end, as it does when it cannot save, so it is forced to",
            );
            let _ = self.order(cx, &["SHUTDOWN", "NOW", "FORCE"]);
        }
    }

    fn order(&self, cx: &Context, words: &[&str]) -> std::result::Result<(), Trouble> {
        Server::connect(self, cx)?.command(words)
    }
}
