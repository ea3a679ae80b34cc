//! Finding out by experiment what a resource consists of.

use anyhow::Result;

use crate::{Move, Nature, Rig, Session, Terms};
use ocfkit_ocf::{Op, State};

/// Outside a sandbox, no other session may be open meanwhile.
pub fn discover_nature(rig: &Rig, terms: Terms) -> Result<Nature> {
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
            .call(Move::Monitor(None))
            .map(|call| call.reports() == Some(State::Running))
    };
    let Some(mut session) = started()? else {
        return Ok(Nature::Unknown);
    };
    if session.machine.kill_service()? > 0 {
        if !survives(&mut session)? {
            return Ok(Nature::Processes);
        }
        // Either monitor misses a crash, or those were only helpers.
        drop(session);
        let Some(again) = started()? else {
            return Ok(Nature::Unknown);
        };
        session = again;
        let processes = session.machine.settled_service()?;
        if !session.machine.lasting(&processes)?.is_empty() {
            return Ok(Nature::Processes);
        }
    }
    if session
        .look()?
        .held
        .iter()
        .any(|it| it.sort.is_kernel_state())
    {
        return Ok(Nature::KernelState);
    }
    session.machine.remove_new_files()?;
    Ok(if survives(&mut session)? {
        Nature::Unknown
    } else {
        Nature::Files
    })
}
