//! Shorter experiments that may still show a failure.

use ocfkit_driver::Step;
use ocfkit_ocf::Op;

use super::description::Experiment;

impl Experiment {
    /// The same experiment with other steps.
    pub(crate) fn with_steps(&self, steps: Vec<Step>) -> Self {
        Self {
            steps,
            ..self.clone()
        }
    }

    /// What to play to confirm a failure in the last step, the shortest first.
    ///
    /// That is the experiment without the calls that only look or change roles, if it has any, and
    /// then all of it.
    pub fn shrunk_then_whole(&self) -> Vec<Self> {
        let mut needed = Vec::new();
        for (index, step) in self.steps.iter().enumerate() {
            if self.is_needed(index) {
                needed.push(step.clone());
            }
        }
        if needed.len() == self.steps.len() {
            return vec![self.clone()];
        }
        vec![self.with_steps(needed), self.clone()]
    }

    fn is_needed(&self, index: usize) -> bool {
        // A sabotage stays or goes with the step that it is for.
        let index = if matches!(self.steps[index], Step::Sabotage(_)) {
            index + 1
        } else {
            index
        };
        if index + 1 >= self.steps.len() {
            return true;
        }
        let Some(action) = self.steps[index].action() else {
            return true;
        };
        let ends_in_stop = self.steps.last() == Some(&Op::Stop.into());
        let is_spare = action.is_monitor() || (ends_in_stop && action.changes_role());
        !is_spare
    }

    /// Each way to cut out one run of steps, the shortest result first.
    pub fn with_one_run_cut_out(&self) -> impl Iterator<Item = Self> {
        let length = self.steps.len();
        let cuts = (1..length)
            .rev()
            .flat_map(move |size| (0..=length - size).map(move |from| from..from + size));
        cuts.map(|cut| {
            let mut shorter = self.clone();
            shorter.steps.drain(cut);
            shorter
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(words: &str) -> Experiment {
        Experiment::default().steps(words.split(' ').map(|word| word.parse().unwrap()))
    }

    fn spell(experiments: impl IntoIterator<Item = Experiment>) -> Vec<String> {
        let spell_one = |experiment: Experiment| {
            let words: Vec<String> = experiment.steps.iter().map(Step::to_string).collect();
            words.join(" ")
        };
        experiments.into_iter().map(spell_one).collect()
    }

    #[test]
    fn calls_that_only_look_go_first_with_their_sabotage() {
        let whole = "set:a=b probe start fail:ip monitor promote demote fail:ip stop";
        assert_eq!(
            spell(parse(whole).shrunk_then_whole()),
            ["set:a=b start fail:ip stop", whole]
        );
    }

    #[test]
    fn roles_and_the_last_call_stay_unless_it_ends_in_stop() {
        let whole = "start promote monitor";
        assert_eq!(spell(parse(whole).shrunk_then_whole()), [whole]);
    }

    #[test]
    fn long_runs_are_cut_out_before_short_ones() {
        assert_eq!(
            spell(parse("probe start stop").with_one_run_cut_out()),
            ["stop", "probe", "start stop", "probe stop", "probe start"]
        );
    }
}
