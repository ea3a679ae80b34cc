//! Gives a rule its cases. It has one open at a time in each of its threads.

use ocfkit_driver::{Session, SessionOptions, Transcript};
use ocfkit_ocf::State;
use ocfkit_sandbox::Tracing;

use super::case::Case;
use super::rule_context::RuleContext;
use super::run_mode::RunMode;
use crate::outcome::RuleResult;

/// More than there are rules, so that each has begun by then.
const MAX_TURNS_GIVEN_AWAY: usize = 100;

impl RuleContext<'_> {
    /// A sandbox with the resource in the given state, as if it had just been brought there.
    pub fn case(&self, state: State) -> RuleResult<Case<'_>> {
        self.traced_case(state, Tracing::Off)
    }

    /// The same, for calls that may use all their time. The wait for those is shorter.
    pub fn case_with_short_waits(&self, state: State) -> RuleResult<Case<'_>> {
        let mut case = self.case(state)?;
        case.shorten_waits();
        Ok(case)
    }

    /// The same, for a rule that reads which commands the calls run.
    pub fn traced_case(&self, state: State, tracing: Tracing) -> RuleResult<Case<'_>> {
        if state.is_promoted() {
            self.need_roles()?;
        }
        if state.is_failed() {
            self.need_crash()?;
        }
        let options = self.session_options(tracing);
        let mut case = match self.resume_spare(options, state) {
            Some(session) => Case::new(session, self.check, &self.transcripts),
            None => self.open(options)?,
        };
        case.reach(state)?;
        Ok(case)
    }

    /// A case on a node that has not had the user's set-up.
    pub(crate) fn case_without_setup(&self, tracing: Tracing) -> RuleResult<Case<'_>> {
        self.open(SessionOptions {
            skips_setup: true,
            ..self.session_options(tracing)
        })
    }

    /// Takes the steps of a transcript again in a fresh sandbox, as far as they go.
    pub(crate) fn replay(&self, transcript: &Transcript) -> RuleResult {
        let options = self.session_options(Tracing::Commands);
        self.keep_transcripts(vec![transcript.replay(self.check.fixture, options)?]);
        Ok(())
    }

    fn open<'s>(&'s self, options: SessionOptions<'s>) -> RuleResult<Case<'s>> {
        let session = Session::open(self.check.fixture, options)?;
        Ok(Case::new(session, self.check, &self.transcripts))
    }

    /// On trial, a machine that another case has left in the state, or on the way to it.
    fn resume_spare<'s>(
        &'s self,
        options: SessionOptions<'s>,
        wanted: State,
    ) -> Option<Session<'s>> {
        if !options.is_trial {
            return None;
        }
        let fixture = self.check.fixture;
        let usable: &[State] = match wanted {
            State::Stopped => &[State::Stopped],
            State::Running | State::Failed => &[State::Running, State::Stopped],
            State::Promoted | State::FailedPromoted => {
                &[State::Promoted, State::Running, State::Stopped]
            }
        };
        // A guest holds one machine, so the cases that need it as it is come first.
        if fixture.facts().equipment.vm {
            for _ in 0..MAX_TURNS_GIVEN_AWAY {
                let spare_states = options.spare_states(fixture);
                let is_wanted_by_others =
                    !spare_states.is_empty() && !spare_states.contains(&usable[0]);
                if !is_wanted_by_others || !self.check.workers.let_others_go_first() {
                    break;
                }
            }
        }
        usable
            .iter()
            .find_map(|&state| Session::resume(fixture, options, state))
    }

    fn session_options(&self, tracing: Tracing) -> SessionOptions<'_> {
        let mut options = self.check.session_options();
        options.tracing = tracing;
        match self.mode {
            RunMode::Exact => {}
            RunMode::Trial { follows_lines } => {
                options.is_trial = true;
                options.follows_lines = follows_lines;
                options.skips_time = self.first_life_cycle.shortcuts.skips_time;
                options.patience = Some(self.first_life_cycle.patience());
            }
            RunMode::ForLines => options.follows_lines = true,
        }
        options
    }
}
