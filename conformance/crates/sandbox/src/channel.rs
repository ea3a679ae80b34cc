//! The one way in which ocfkit and its helpers talk: a socket or port with one JSON value on each line.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::Result;
use ocfkit_findings::UnjudgedCause;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const ENDED: &str = "it ended unexpectedly";

pub fn unanswered(why: impl Display) -> anyhow::Error {
    UnjudgedCause::Host
        .because(format!("the sandbox does not answer: {why}"))
        .into()
}

pub struct Channel(BufReader<File>);

impl Channel {
    pub fn new(socket: impl Into<OwnedFd>) -> Self {
        Self(BufReader::new(socket.into().into()))
    }

    pub fn socket(&self) -> BorrowedFd<'_> {
        self.0.get_ref().as_fd()
    }

    pub fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        Ok(self.0.get_mut().write_all(&line)?)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        anyhow::ensure!(self.0.read_line(&mut line)? > 0, ENDED);
        Ok(serde_json::from_str(&line)?)
    }

    /// What an agent does wrong comes back as an answer, so every error is the host's.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<T> {
        self.try_to_ask(request)?
    }

    /// The outer error means that no answer came.
    pub fn try_to_ask<T: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
    ) -> Result<Result<T>> {
        let answer = self
            .send(request)
            .and_then(|()| self.receive::<Result<T, String>>())
            .map_err(unanswered)?;
        Ok(answer.map_err(|reason| UnjudgedCause::Host.because(reason).into()))
    }

    pub fn reply<T: Serialize>(&mut self, result: Result<T>) -> Result<()> {
        self.send(&result.map_err(|error| format!("{error:#}")))
    }

    /// Hangs up, and waits until the other side has too.
    pub fn close(&mut self) {
        let _ = rustix::net::shutdown(self.socket(), rustix::net::Shutdown::Write);
        let _ = std::io::copy(&mut self.0, &mut std::io::sink());
    }
}
