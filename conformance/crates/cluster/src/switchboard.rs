//! The socket over which the spy, the fence agent and the clients reach ocfkit from inside the nodes.

use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use ocfkit_ocf::Action;
use ocfkit_sandbox::{Channel, SHARED_DIR};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Invocation {
    pub node: String,
    pub resource: String,
    pub action: Action,
    /// The code that Pacemaker hopes for.
    pub expected: i32,
    pub timeout: Duration,
    /// As in `pre-promote`.
    pub notification: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ending {
    pub code: i32,
    pub reason: Option<String>,
    pub forced: bool,
}

/// Which of the user's commands a client runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Errand {
    Write,
    Read,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Client {
        node: String,
        errand: Errand,
    },
    Call(Invocation),
    Fence {
        from: String,
        target: String,
        obstacle: Option<String>,
    },
}

pub enum Message {
    /// From the client of this node.
    Client(String, Errand, Channel),
    Began(Invocation),
    /// Without an ending, the agent was killed.
    Ended(Invocation, Option<Ending>),
    /// The fence agent waits for the answer on `done`.
    Fence {
        from: String,
        target: String,
        obstacle: Option<String>,
        done: mpsc::Sender<bool>,
    },
}

/// A result that the spy gives in the agent's stead.
#[derive(Clone)]
pub struct Force {
    pub resource: String,
    pub action: Action,
    /// All if empty.
    pub nodes: Vec<String>,
    pub code: i32,
    pub times: usize,
}

pub struct Switchboard {
    messages: mpsc::Receiver<(Instant, Message)>,
    forces: Arc<Mutex<Vec<Force>>>,
    listener: UnixListener,
}

/// From inside a node.
pub(super) fn dial() -> Result<Channel> {
    Ok(Channel::new(UnixStream::connect(
        Path::new(SHARED_DIR).join("socket"),
    )?))
}

impl Switchboard {
    pub(super) fn open(shared: &Path) -> Result<Self> {
        let listener = UnixListener::bind(shared.join("socket"))?;
        let (send, messages) = mpsc::channel();
        let forces = Arc::new(Mutex::new(Vec::new()));
        let accepting = listener.try_clone()?;
        let known = Arc::clone(&forces);
        std::thread::spawn(move || {
            for stream in accepting.incoming().map_while(Result::ok) {
                let send = send.clone();
                let known = Arc::clone(&known);
                std::thread::spawn(move || serve(Channel::new(stream), &send, &known));
            }
        });
        Ok(Self {
            messages,
            forces,
            listener,
        })
    }

    /// The next message with its time, if one comes within `patience`.
    pub fn next(&self, patience: Duration) -> Option<(Instant, Message)> {
        self.messages.recv_timeout(patience).ok()
    }

    pub fn edit_forces(&self, change: impl FnOnce(&mut Vec<Force>)) {
        change(&mut self.forces.lock().unwrap_or_else(PoisonError::into_inner));
    }
}

impl Drop for Switchboard {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}

fn serve(
    mut line: Channel,
    send: &mpsc::Sender<(Instant, Message)>,
    forces: &Mutex<Vec<Force>>,
) -> Result<()> {
    let tell = |message: Message| drop(send.send((Instant::now(), message)));
    match line.receive()? {
        Request::Client { node, errand } => {
            tell(Message::Client(node, errand, line));
            Ok(())
        }
        Request::Call(call) => {
            let is_here =
                |force: &Force| force.nodes.is_empty() || force.nodes.contains(&call.node);
            let applies = |it: &&mut Force| {
                it.times > 0
                    && (&it.resource, &it.action) == (&call.resource, &call.action)
                    && is_here(it)
            };
            let forced = forces
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .iter_mut()
                .rfind(applies)
                .map(|force| {
                    force.times -= 1;
                    force.code
                });
            tell(Message::Began(call.clone()));
            let ending = line.send(&forced).and_then(|()| line.receive()).ok();
            // The spy waits for the line to close, so that nothing which follows the call can overtake this.
            tell(Message::Ended(call, ending));
            Ok(())
        }
        Request::Fence {
            from,
            target,
            obstacle,
        } => {
            let (done, answer) = mpsc::channel();
            tell(Message::Fence {
                from,
                target,
                obstacle,
                done,
            });
            line.send(&answer.recv()?)
        }
    }
}
