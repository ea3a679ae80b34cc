//! Finding out by experiment what a resource consists of.

use anyhow::Result;
use ocfkit_ocf::{Op, State};

use crate::{Fixture, ResourceKind, Session, SessionOptions, Step};

/// Outside a sandbox, no other session may be open meanwhile.
pub fn discover_nature(rig: &Fixture, terms: SessionOptions) -> Result<ResourceKind> {
    let started = || -> Result<Option<Session>> {
        let mut session = Session::open(rig, terms)?;
        session.begin_witness(Vec::new())?;
        Ok(
            (session.call(Op::Start)?.succeeded() && session.comes_to(State::Running)?)
                .then_some(session),
        )
    };
    let survives = |session: &mut Session| {
        session
            .call(Step::Monitor(None))
            .map(|call| call.reports() == Some(State::Running))
    };
    let Some(mut session) = started()? else {
        return Ok(ResourceKind::Unknown);
    };
    if session.machine.kill_service()? > 0 {
        if !survives(&mut session)? {
            return Ok(ResourceKind::Processes);
        }
        // Either monitor misses a crash, or those were only helpers.
        drop(session);
        let Some(again) = started()? else {
            return Ok(ResourceKind::Unknown);
        };
        session = again;
        let processes = session.machine.settled_service()?;
        if !session.machine.lasting(&processes)?.is_empty() {
            return Ok(ResourceKind::Processes);
        }
    }
    if session
        .look()?
        .held
        .iter()
        .any(|it| it.sort.is_kernel_state())
    {
        return Ok(ResourceKind::KernelState);
    }
    session.machine.remove_new_files()?;
    Ok(if survives(&mut session)? {
        ResourceKind::Unknown
    } else {
        ResourceKind::Files
    })
}
