//! Ending the server. Where it cannot save, it takes a signal and keeps running, so it is asked
//! through its socket.

use std::time::Duration;

use ocf_sdk::{Context, Replicated, Result};

use crate::data::volume;
use crate::parameters::Redis;
use crate::server::ServerError;

/// A server that hangs must not use up the time of the stop.
const QUESTION_TIMEOUT: Duration = Duration::from_secs(1);
/// Longer than the server waits for lagging replicas before it tries to save.
const GRACE_WITHOUT_SAVING: Duration = Duration::from_secs(12);

impl Redis {
    pub fn shut_down(&self, cx: &Context) -> Result {
        let brief_cx = cx.within(QUESTION_TIMEOUT);
        if let Err(ServerError::Blocked) = self.unblock(&brief_cx) {
            // It would not get round to a signal, and what the script has half done must not be
            // saved.
            let _ = self.send_command(&brief_cx, &["SHUTDOWN", "NOSAVE"]);
        }
        let _ = self.follow(&brief_cx, None);
        let is_volume_broken = volume::find_fault(&self.directory).is_some();
        if self.info(&cx.within(QUESTION_TIMEOUT)).is_ok() {
            self.ask_to_end(cx, is_volume_broken);
        }
        // The signals are for a server that cannot be asked, and for what it leaves behind.
        let daemon = self.daemon(cx);
        if is_volume_broken {
            daemon.grace(GRACE_WITHOUT_SAVING).stop()
        } else {
            daemon.stop()
        }
    }

    fn ask_to_end(&self, cx: &Context, is_volume_broken: bool) {
        let mut is_refused = false;
        // While it writes its first append-only file after a full copy, it refuses to end, and
        // forgets that it was asked.
        let _ = cx
            .within(cx.remaining() / 2)
            .wait_until("its append-only file", || {
                let was_writing = self
                    .info(&cx.within(QUESTION_TIMEOUT))
                    .is_ok_and(|info| info.is_rewriting_aof());
                is_refused = matches!(
                    self.send_command(cx, &["SHUTDOWN"]),
                    Err(ServerError::Refused(_))
                );
                Ok(!is_refused || !was_writing || is_volume_broken)
            });
        if is_refused {
            cx.warn(
                "the server refuses to end, as it does when it cannot save, so it is forced to",
            );
            let _ = self.send_command(cx, &["SHUTDOWN", "NOW", "FORCE"]);
        }
    }
}
