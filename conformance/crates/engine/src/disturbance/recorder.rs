//! Plays disturbances side by side, and hands each recording to the invariants.

use std::sync::atomic::{AtomicUsize, Ordering};

use ocfkit_sandbox::Tracing;

use super::played::Played;
use crate::context::{Markers, RuleContext};
use crate::experiment::{Experiment, Impact, Recording};
use crate::outcome::RuleResult;

#[derive(Clone, Copy)]
pub struct PlayedCount {
    pub played: usize,
    pub total: usize,
}

/// Whom the search tells what it has played.
#[derive(Clone, Copy)]
pub struct Listener<'a> {
    pub count: &'a (dyn Fn(PlayedCount) + Sync),
    /// It may take long, since it confirms what fails.
    pub judge: &'a (dyn Fn(&Recording) + Sync),
}

impl Listener<'_> {
    pub const NOBODY: Self = Self {
        count: &|_| {},
        judge: &|_| {},
    };
}

pub(super) struct Recorder<'a> {
    context: &'a RuleContext<'a>,
    listener: Listener<'a>,
    played: AtomicUsize,
    total: AtomicUsize,
}

impl<'a> Recorder<'a> {
    pub fn new(context: &'a RuleContext<'a>, listener: Listener<'a>) -> Self {
        Self {
            context,
            listener,
            played: AtomicUsize::new(0),
            total: AtomicUsize::new(0),
        }
    }

    /// Each is judged as soon as it has been played, so that none waits for a slow one.
    pub fn play(&self, disturbances: Vec<Experiment>) -> RuleResult<Vec<Played>> {
        self.record_and_then(disturbances, self.listener.judge)
    }

    /// Plays them, and leaves it to the caller to have them judged.
    pub fn record(&self, disturbances: Vec<Experiment>) -> RuleResult<Vec<Played>> {
        self.record_and_then(disturbances, |_| {})
    }

    pub fn judge(&self, played: &[Played]) -> RuleResult {
        let recordings = played.iter().filter_map(Played::recording);
        self.context.in_parallel(recordings, self.listener.judge)?;
        Ok(())
    }

    fn record_and_then(
        &self,
        disturbances: Vec<Experiment>,
        on_recorded: impl Fn(&Recording) + Sync,
    ) -> RuleResult<Vec<Played>> {
        self.total.fetch_add(disturbances.len(), Ordering::Relaxed);
        let mut in_playing_order: Vec<_> = disturbances.into_iter().enumerate().collect();
        in_playing_order.sort_by_key(|(_, disturbance)| urgency(self.context, disturbance));
        let mut results = self
            .context
            .in_parallel(in_playing_order, |(index, experiment)| {
                let result = self.record_one(&experiment);
                if let Ok(recording) = &result {
                    on_recorded(recording);
                }
                (index, Played { experiment, result })
            })?;
        results.sort_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, played)| played).collect())
    }

    fn record_one(&self, disturbance: &Experiment) -> RuleResult<Recording> {
        log::debug!("disturbance {disturbance} begins");
        let result = if disturbance.tracing == Tracing::Usage {
            // Its sleeps are measured, so it takes real time in any case.
            self.context.record(disturbance)
        } else {
            self.context
                .with_trial(Markers::Allowed, |trial| trial.record(disturbance))
        };
        log::debug!("disturbance {disturbance} ends");
        (self.listener.count)(PlayedCount {
            played: self.played.fetch_add(1, Ordering::Relaxed) + 1,
            total: self.total.load(Ordering::Relaxed),
        });
        result
    }
}

/// The order in which disturbances are played. Results do not depend on it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    FailedBefore,
    InRealTime,
    /// With a broken command, an agent often polls until its timeout.
    MayTakeLong,
    /// A start may wait in vain for some seconds.
    MayWait,
    Ordinary,
}

fn urgency(context: &RuleContext, disturbance: &Experiment) -> Urgency {
    let known_ids = &context.options.known_ids;
    if known_ids.names_disturbance(&disturbance.name) {
        Urgency::FailedBefore
    } else if disturbance.tracing == Tracing::Usage {
        Urgency::InRealTime
    } else if disturbance.impact == Impact::BrokenCommand {
        Urgency::MayTakeLong
    } else if disturbance.impact != Impact::Harmless {
        Urgency::MayWait
    } else {
        Urgency::Ordinary
    }
}
