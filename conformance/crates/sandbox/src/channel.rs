//! The one way in which ocfkit and its helpers talk: a socket or port with one JSON value on each
//! line.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::{Result, ensure};
use ocfkit_findings::UnjudgedCause;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::capacity::WaitingSandbox;
use crate::interruption;

pub const ENDED_UNEXPECTEDLY: &str = "it ended unexpectedly";

/// Comes before an answer, to say that the sandbox only waits meanwhile.
pub(crate) const WAIT_NOTICE: &str = "\n";

pub fn no_answer_error(reason: impl Display) -> anyhow::Error {
    UnjudgedCause::Host
        .because(format!("the sandbox does not answer: {reason}"))
        .into()
}

/// One end of a connection between ocfkit and a helper.
pub struct Channel(BufReader<File>);

impl Channel {
    pub fn new(socket: impl Into<OwnedFd>) -> Self {
        Self(BufReader::new(File::from(socket.into())))
    }

    pub(crate) fn socket(&self) -> BorrowedFd<'_> {
        self.0.get_ref().as_fd()
    }

    pub fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        Ok(self.0.get_mut().write_all(&line)?)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        ensure!(self.0.read_line(&mut line)? > 0, ENDED_UNEXPECTEDLY);
        Ok(serde_json::from_str(&line)?)
    }

    /// What an agent does wrong comes back as an answer, so every error is the host's.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<T> {
        self.try_ask(request)?
    }

    /// The outer error means that no answer came.
    pub(crate) fn try_ask<T: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
    ) -> Result<Result<T>> {
        self.send(request).map_err(no_answer_error)?;
        interruption::wait_for_answer(self.socket())?;
        self.wait_out_notice()?;
        let answer: Result<T, String> = self.receive().map_err(no_answer_error)?;
        Ok(answer.map_err(|reason| UnjudgedCause::Host.because(reason).into()))
    }

    /// If the other side says that it only waits, counts it so until its answer is there.
    fn wait_out_notice(&mut self) -> Result<()> {
        let received = self.0.fill_buf().map_err(no_answer_error)?;
        if !received.starts_with(WAIT_NOTICE.as_bytes()) {
            return Ok(());
        }
        self.0.consume(WAIT_NOTICE.len());
        if self.0.buffer().is_empty() {
            let _waiting = WaitingSandbox::count_in();
            interruption::wait_for_answer(self.socket())?;
            self.0.fill_buf().map_err(no_answer_error)?;
        }
        Ok(())
    }

    /// Sends the answer to an `ask`.
    pub fn reply<T: Serialize>(&mut self, result: Result<T>) -> Result<()> {
        self.send(&result.map_err(|error| format!("{error:#}")))
    }

    /// Hangs up, and waits until the other side has too.
    pub fn close(&mut self) {
        let _ = rustix::net::shutdown(self.socket(), rustix::net::Shutdown::Write);
        let _ = std::io::copy(&mut self.0, &mut std::io::sink());
    }
}
