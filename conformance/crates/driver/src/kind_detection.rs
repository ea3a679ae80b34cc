//! Finds out by experiment what a resource consists of.

use anyhow::Result;
use ocfkit_ocf::{Op, State};
use ocfkit_sandbox::ObjectKind;

use crate::fixture::Fixture;
use crate::resource_kind::ResourceKind;
use crate::session::{Session, SessionOptions};
use crate::step::Step;

/// Starts the resource, takes away its processes and then its files, and sees what monitor notices.
///
/// Outside a sandbox, no other session may be open meanwhile.
pub fn detect_resource_kind(fixture: &Fixture, options: SessionOptions) -> Result<ResourceKind> {
    let Some(mut session) = start_resource(fixture, options)? else {
        return Ok(ResourceKind::Unknown);
    };
    let killed_count = session.machine.kill_service()?;
    if killed_count > 0 {
        if !reports_running(&mut session)? {
            return kind_with_processes(&mut session);
        }
        // Either monitor misses a crash, or those were only helpers, which end by themselves.
        drop(session);
        let Some(second_session) = start_resource(fixture, options)? else {
            return Ok(ResourceKind::Unknown);
        };
        session = second_session;
        let processes = session.machine.settled_processes()?;
        if !session.machine.lasting_processes(&processes)?.is_empty() {
            return kind_with_processes(&mut session);
        }
    }
    let added = session.observe_host()?.added;
    if added.iter().any(|object| object.kind.is_kernel_state()) {
        return Ok(ResourceKind::KernelState);
    }
    session.machine.remove_new_files()?;
    if reports_running(&mut session)? {
        Ok(ResourceKind::Unknown)
    } else {
        Ok(ResourceKind::Files)
    }
}

fn kind_with_processes(session: &mut Session) -> Result<ResourceKind> {
    let added = session.observe_host()?.added;
    if added.iter().any(|object| object.kind == ObjectKind::Mount) {
        Ok(ResourceKind::ProcessesWithMounts)
    } else {
        Ok(ResourceKind::Processes)
    }
}

/// `None` if the resource does not start.
fn start_resource<'a>(
    fixture: &'a Fixture,
    options: SessionOptions<'a>,
) -> Result<Option<Session<'a>>> {
    let mut session = Session::open(fixture, options)?;
    session.begin_witness(Vec::new())?;
    let is_running =
        session.call(Op::Start)?.succeeded() && session.wait_for_state(State::Running)?;
    Ok(is_running.then_some(session))
}

fn reports_running(session: &mut Session) -> Result<bool> {
    let monitor = session.call(Step::Monitor(None))?;
    Ok(monitor.reported_state() == Some(State::Running))
}
