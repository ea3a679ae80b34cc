//! The socket over which the helper programs inside the nodes reach ocfkit.

use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use ocfkit_ocf::Action;
use ocfkit_sandbox::{Channel, SHARED_DIR};
use serde::{Deserialize, Serialize};

const SOCKET_NAME: &str = "socket";

/// An action that Pacemaker asks of an agent.
#[derive(Clone, Serialize, Deserialize)]
pub struct AgentCall {
    pub node: String,
    pub resource: String,
    pub action: Action,
    /// The code that Pacemaker hopes for.
    pub expected_code: i32,
    pub timeout: Duration,
    /// As in `pre-promote`.
    pub notification: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CallResult {
    pub code: i32,
    pub exit_reason: Option<String>,
    /// Whether the code comes from a [`ForcedResult`], and the agent did not run.
    pub is_forced: bool,
}

/// Which of the user's two commands a client runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DataOperation {
    Write,
    Read,
}

#[derive(Serialize, Deserialize)]
pub struct FenceRequest {
    /// The node on which the fence agent runs.
    pub executor: String,
    pub target: String,
    /// Why the fence device cannot do it.
    pub device_error: Option<String>,
}

/// The first message on a connection.
#[derive(Serialize, Deserialize)]
pub enum HelperRequest {
    Client {
        node: String,
        operation: DataOperation,
    },
    Call(AgentCall),
    Fence(FenceRequest),
}

/// Something that has happened on a node.
pub enum NodeEvent {
    /// A client has started, and waits for orders on the channel.
    ClientConnected {
        node: String,
        operation: DataOperation,
        channel: Channel,
    },
    CallBegan(AgentCall),
    /// Without a result, the agent was killed.
    CallEnded(AgentCall, Option<CallResult>),
    /// The fence agent waits to be sent whether the target has lost power.
    FenceRequested(FenceRequest, mpsc::Sender<bool>),
}

/// An exit code that Pacemaker is given without the agent being run.
pub struct ForcedResult {
    pub resource: String,
    pub action: Action,
    /// All if empty.
    pub nodes: Vec<String>,
    pub code: i32,
    pub remaining_uses: usize,
}

impl ForcedResult {
    fn applies_to(&self, call: &AgentCall) -> bool {
        self.remaining_uses > 0
            && self.resource == call.resource
            && self.action == call.action
            && (self.nodes.is_empty() || self.nodes.contains(&call.node))
    }
}

/// The forced results, which all connections share.
#[derive(Clone, Default)]
struct ForcedResults(Arc<Mutex<Vec<ForcedResult>>>);

impl ForcedResults {
    fn lock(&self) -> MutexGuard<'_, Vec<ForcedResult>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Spends one use of the newest that applies to the call.
    fn take_code(&self, call: &AgentCall) -> Option<i32> {
        let mut all = self.lock();
        let forced = all.iter_mut().rfind(|forced| forced.applies_to(call))?;
        forced.remaining_uses -= 1;
        Some(forced.code)
    }
}

/// Accepts the helper programs' connections, and queues what they report.
pub struct EventServer {
    events: mpsc::Receiver<(Instant, NodeEvent)>,
    forced: ForcedResults,
    listener: UnixListener,
}

/// Connects to the [`EventServer`] from inside a node.
pub fn connect() -> Result<Channel> {
    let stream = UnixStream::connect(Path::new(SHARED_DIR).join(SOCKET_NAME))?;
    Ok(Channel::new(stream))
}

impl EventServer {
    pub(crate) fn listen(shared_dir: &Path) -> Result<Self> {
        let listener = UnixListener::bind(shared_dir.join(SOCKET_NAME))?;
        let (sender, events) = mpsc::channel();
        let server = Self {
            events,
            forced: ForcedResults::default(),
            listener: listener.try_clone()?,
        };
        let forced = server.forced.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let sender = sender.clone();
                let forced = forced.clone();
                std::thread::spawn(move || serve(Channel::new(stream), &sender, &forced));
            }
        });
        Ok(server)
    }

    /// The next event with its time, if one comes within `timeout`.
    pub fn receive(&self, timeout: Duration) -> Option<(Instant, NodeEvent)> {
        self.events.recv_timeout(timeout).ok()
    }

    pub fn force(&self, result: ForcedResult) {
        self.forced.lock().push(result);
    }

    /// Lets the resource's agent answer for itself again.
    pub fn unforce(&self, resource: &str) {
        let mut all = self.forced.lock();
        all.retain(|forced| forced.resource != resource);
    }
}

impl Drop for EventServer {
    fn drop(&mut self) {
        // This ends the thread that accepts connections.
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}

fn serve(
    mut channel: Channel,
    sender: &mpsc::Sender<(Instant, NodeEvent)>,
    forced: &ForcedResults,
) -> Result<()> {
    let report = |event: NodeEvent| {
        let _ = sender.send((Instant::now(), event));
    };
    match channel.receive()? {
        HelperRequest::Client { node, operation } => report(NodeEvent::ClientConnected {
            node,
            operation,
            channel,
        }),
        HelperRequest::Call(call) => {
            let forced_code = forced.take_code(&call);
            report(NodeEvent::CallBegan(call.clone()));
            let result = channel.send(&forced_code).and_then(|()| channel.receive());
            // The wrapper waits for the channel to close, so no later call can overtake this event.
            report(NodeEvent::CallEnded(call, result.ok()));
        }
        HelperRequest::Fence(request) => {
            let (reply, is_fenced) = mpsc::channel();
            report(NodeEvent::FenceRequested(request, reply));
            channel.send(&is_fenced.recv()?)?;
        }
    }
    Ok(())
}
