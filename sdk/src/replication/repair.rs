//! Replacing a copy's data in the background.

use std::collections::BTreeMap;
use std::time::Duration;

use super::data_label::DataLabel;
use super::repair_status::{RepairStatus, Stage};
use super::{Progress, Replicated, Source};
use crate::action::REPAIR_ACTION;
use crate::background::{self, Job};
use crate::error::catch_panic;
use crate::parameters::{self, BadValues};
use crate::{Context, Error, Explain, Result, State};

const SOURCE_VARIABLE: &str = "OCF_SDK_REPAIR_SOURCE";
const GENERATION_VARIABLE: &str = "OCF_SDK_REPAIR_GENERATION";
/// The old data is about to be replaced, so its service need not end in good order.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);

/// Marks the data as incomplete, and begins the job that replaces it.
pub fn begin<A: Replicated>(cx: &Context, source_node: &str, generation: u32) -> Result {
    // One that was interrupted may have left a program running.
    background::cancel(cx)?;
    let label = DataLabel {
        is_incomplete: true,
        ..DataLabel::read(cx)?
    };
    label.write(cx)?;
    let description = format!("it is being copied from {source_node}");
    RepairStatus::new(Stage::Copying, description).save(cx)?;
    let job = Job {
        action: REPAIR_ACTION,
        variables: BTreeMap::from([
            (SOURCE_VARIABLE.into(), source_node.into()),
            (GENERATION_VARIABLE.into(), generation.to_string()),
        ]),
        work: run_job::<A>,
    };
    background::start(cx, job)
}

/// Ends a repair that is under way. The label keeps the data from being used.
pub fn cancel(cx: &Context) -> Result {
    background::cancel(cx)?;
    RepairStatus::remove(cx);
    Ok(())
}

/// The whole of the background job.
pub fn run_job<A: Replicated>(cx: &Context) {
    let source_node = cx.variable(SOURCE_VARIABLE);
    let generation = cx.variable(GENERATION_VARIABLE);
    let generation = generation.and_then(|text| text.parse().ok());
    let Some((node, generation)) = source_node.zip(generation) else {
        return cx.error("only the SDK begins a repair");
    };
    let source = Source {
        node,
        host: &cx.host_of(node),
        generation,
    };
    match catch_panic(|| replace_data::<A>(cx, source)) {
        Ok(()) => {
            cx.info(format_args!("the data has been copied from {node}"));
            RepairStatus::remove(cx);
            background::forget(cx);
        }
        Err(error) => {
            let description = format!("its repair has failed: {error}");
            cx.error(&description);
            cx.warn_on_error(RepairStatus::new(Stage::Failed, description).save(cx));
        }
    }
}

fn replace_data<A: Replicated>(cx: &Context, source: Source) -> Result {
    let agent: A = parameters::read(&cx.parameters(), cx.instance(), BadValues::Refuse)?;
    let progress = Progress::new(cx, source.node);
    stop_service(&agent, &cx.within(STOP_TIMEOUT)).explain("cannot stop the service")?;
    agent.repair(cx, source, &progress)?;

    progress.report("starting");
    start_service(&agent, cx).explain("cannot start the service")?;
    let label = DataLabel {
        generation: source.generation,
        is_incomplete: false,
    };
    label.write(cx)
}

fn stop_service(agent: &impl Replicated, cx: &Context) -> Result {
    let is_stopped = || matches!(agent.observe(&cx.with_half_the_time()), Ok(State::Stopped));
    if is_stopped() {
        return Ok(());
    }
    agent.stop(cx)?;
    cx.wait_until("it to end", || Ok(is_stopped()))
}

fn start_service(agent: &impl Replicated, cx: &Context) -> Result {
    if matches!(agent.observe(cx), Ok(State::Stopped)) {
        agent.start(cx)?;
    }
    cx.wait_until("it to run", || match agent.observe(cx) {
        Ok(State::Running | State::Degraded(_)) => Ok(true),
        Ok(State::Failed(_)) => Ok(false),
        Ok(state) => Err(Error::attempt(format!("it is {state}"))),
        Err(error) if error.is_final() => Err(error),
        Err(_) => Ok(false),
    })?;
    agent.after_start(cx)
}
