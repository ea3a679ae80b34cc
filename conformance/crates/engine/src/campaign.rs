//! Spends a budget on disturbances, and holds an invariant against all of them.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use ocfkit_driver::Call;
use ocfkit_findings::{Finding, Level, Outcome, Unjudged, UnjudgedCause};
use ocfkit_sandbox::ObjectKind;
use ocfkit_source::text::{count, list, suggestion};

use crate::attempts::Fate;
use crate::disturbance::{Disturbance, Priority, Tolerance};
use crate::disturbances::SOURCES;
use crate::experiment::ExperimentRun;
use crate::failure::{Amend, Failure, NotPassed, RuleResult};
use crate::footprint::Footprint;
use crate::lab::RuleContext;
use crate::rule::Invariant;
use crate::shrink;
use crate::usage::{Usage, whole_life};

/// How many disturbances a check tries, and how many with `--deep`.
const BUDGET: usize = 64;
const DEEP_BUDGET: usize = 2000;

/// What an undisturbed life shows, and every disturbance that follows from it.
pub struct Plan {
    control: ExperimentRun,
    footprint: Footprint,
    /// The likeliest first.
    all: Vec<Disturbance>,
}

/// Makes the plan once, for whoever asks first.
#[derive(Default)]
pub struct Planner(OnceLock<RuleResult<Arc<Plan>>>);

impl Planner {
    pub fn plan(&self, lab: &RuleContext) -> RuleResult<Arc<Plan>> {
        self.0.get_or_init(|| Plan::make(lab).map(Arc::new)).clone()
    }
}

impl Plan {
    fn make(lab: &RuleContext) -> RuleResult<Self> {
        lab.survey.need_running()?;
        lab.need_sandbox()?;
        if !lab.survey.traced {
            return NotPassed::left_out(
                "this kernel does not let ocfkit follow an action's commands",
            );
        }
        let undisturbed = whole_life(
            lab,
            Disturbance::new(Tolerance::Harmless, "", "")
                .at_most(Level::Must)
                .followed(),
        );
        let control = ExperimentRun::run(lab, undisturbed)?;
        let footprint = Footprint::of(&control)?;
        let all = in_order(&Usage::of(lab, &control, &footprint)?);
        Ok(Self {
            control,
            footprint,
            all,
        })
    }

    pub fn named(&self, id: &str) -> RuleResult<&Disturbance> {
        self.all.iter().find(|it| it.id == id).ok_or_else(|| {
            let hint = suggestion(id, self.all.iter().map(|it| &*it.id));
            NotPassed::Unjudged(
                UnjudgedCause::Settings
                    .because(format!("this agent meets no disturbance {id:?}{hint}")),
            )
        })
    }

    /// The disturbance that a failure's id names after its rule. An undisturbed failure has only one word there.
    pub fn behind(&self, varied: &str) -> RuleResult<Vec<Disturbance>> {
        match varied.rsplit_once(':') {
            _ if let Ok(whole) = self.named(varied) => Ok(vec![whole.clone()]),
            Some((id, _)) => Ok(vec![self.named(id)?.clone()]),
            None => Ok(Vec::new()),
        }
    }
}

pub struct Campaign {
    plan: Arc<Plan>,
    experiments: Vec<ExperimentRun>,
    /// What the default budget has no room for, each with its family.
    beyond: Vec<(&'static str, String)>,
    /// Those that could not be brought about.
    unstaged: Vec<String>,
    /// What kept an experiment from running.
    trouble: Option<NotPassed>,
}

impl Campaign {
    pub fn run(
        lab: &RuleContext,
        plan: Arc<Plan>,
        progress: &(dyn Fn(&str) + Sync),
    ) -> RuleResult<Self> {
        let room = plan
            .all
            .iter()
            .take(BUDGET)
            .filter(|it| it.odds != Priority::Remote)
            .count();
        let (likeliest, rest) = plan.all.split_at(room);
        let (named, beyond): (Vec<&Disturbance>, Vec<&Disturbance>) = rest
            .iter()
            .partition(|it| lab.options.named.has_disturbance(&it.id));
        let deeper = beyond.iter().take(if lab.options.deep {
            DEEP_BUDGET - room
        } else {
            0
        });
        let chosen = likeliest
            .iter()
            .chain(named)
            .chain(deeper.copied())
            .cloned()
            .collect();
        let beyond = beyond.iter().map(|it| (it.family, it.id.clone())).collect();
        Ok(Self {
            beyond,
            ..Self::of(lab, chosen, plan, progress)?
        })
    }

    pub fn of(
        lab: &RuleContext,
        all: Vec<Disturbance>,
        plan: Arc<Plan>,
        progress: &(dyn Fn(&str) + Sync),
    ) -> RuleResult<Self> {
        let done = AtomicUsize::new(1);
        let results = lab.map(&all, |disturbance| {
            let result = ExperimentRun::run(lab, disturbance.clone());
            progress(&format!(
                "disturbance {}/{} {}",
                done.fetch_add(1, Ordering::Relaxed),
                all.len(),
                disturbance.id
            ));
            result
        })?;
        let experiments = Default::default();
        let beyond = Default::default();
        let unstaged = Default::default();
        let trouble = Default::default();
        let mut campaign = Self {
            plan,
            experiments,
            beyond,
            unstaged,
            trouble,
        };
        for (result, disturbance) in results.into_iter().zip(all) {
            let was_crowded = matches!(
                result,
                Err(NotPassed::Unjudged(Unjudged {
                    hindrance: UnjudgedCause::Host,
                    ..
                }))
            );
            match if was_crowded {
                ExperimentRun::run(lab, disturbance.clone())
            } else {
                result
            } {
                Ok(experiment) => campaign.experiments.push(experiment),
                Err(NotPassed::LeftOut(_)) => campaign.unstaged.push(disturbance.id),
                Err(halt) => campaign.trouble = Some(halt),
            }
        }
        Ok(campaign)
    }

    /// What fails undisturbed would fail in the same way under every disturbance, and is reported once.
    pub fn hold(&self, lab: &RuleContext, invariant: Invariant) -> RuleResult {
        let undisturbed = self.judge(lab, invariant, &self.plan.control, &[]);
        let usual = NotPassed::failures(undisturbed.clone());
        let disturbed = lab.map(&self.experiments, |experiment| {
            self.judge(lab, invariant, experiment, &usual)
        })?;
        NotPassed::gravest(
            [undisturbed]
                .into_iter()
                .chain(disturbed)
                .chain(self.trouble.clone().map(Err)),
        )
    }

    /// Leaves out what is among the `usual` failures.
    fn judge(
        &self,
        lab: &RuleContext,
        invariant: Invariant,
        experiment: &ExperimentRun,
        usual: &[Failure],
    ) -> RuleResult {
        let Disturbance {
            id,
            circumstances,
            gravest,
            family,
            ..
        } = &experiment.disturbance;
        let found = invariant(lab, &self.plan.footprint, experiment);
        for word in experiment.last_words() {
            lab.note_attempt(
                word,
                if id.is_empty() {
                    Fate::of(&found)
                } else {
                    Fate::Passed
                },
            );
        }
        if !id.is_empty() {
            lab.note_attempt(id, Fate::of(&found));
        }
        let Err(NotPassed::Failed(_)) = found else {
            return found;
        };

        let result = |failure: &Failure| failure.last_call().map(Call::brief_result);
        let is_usual = |failure: &Failure| {
            let mut same_place = usual.iter().filter(|it| it.has_place_of(failure));
            same_place.any(|it| it.site.is_some() || result(it) == result(failure))
        };
        let unusual = NotPassed::failures(found)
            .into_iter()
            .filter(|failure| !is_usual(failure));
        let shrunk = unusual
            .map(|failure| self.shrink(lab, invariant, experiment, &failure))
            .chain([Ok(())]);
        let confirmed = NotPassed::gravest(shrunk).amend(|failure| {
            let cause = failure
                .cause
                .as_ref()
                .map(|cause| format!("{cause} under {id}"));
            Failure {
                level: failure.level.max(Some(*gravest)),
                cause,
                family,
                ..failure
            }
        });
        if id.is_empty() {
            confirmed
        } else {
            confirmed.given(circumstances).about(id)
        }
    }

    /// Plays the failure again, if possible without the calls that it does not need. What does not come again passes.
    fn shrink(
        &self,
        lab: &RuleContext,
        invariant: Invariant,
        experiment: &ExperimentRun,
        failure: &Failure,
    ) -> RuleResult {
        for moves in shrink::scripts(failure) {
            let again = ExperimentRun::run(
                lab,
                Disturbance {
                    moves,
                    ..experiment.disturbance.clone()
                },
            )?;
            let found = NotPassed::failures(invariant(lab, &self.plan.footprint, &again));
            if let Some(same) = found
                .into_iter()
                .find(|it| it.has_place_of(failure) && it.level == failure.level)
            {
                return Err(same.into());
            }
        }
        Ok(())
    }

    pub fn tried(&self) -> Vec<String> {
        self.experiments
            .iter()
            .map(|it| it.disturbance.id.clone())
            .collect()
    }

    /// Ends as left out if one of them could not be brought about.
    pub fn all_staged(self) -> RuleResult<Self> {
        match self.unstaged.first() {
            Some(id) => NotPassed::left_out(format!("this sandbox cannot bring about {id}")),
            None => Ok(self),
        }
    }

    /// What was tried, and what was not.
    pub fn notes(&self, is_deep: bool, results: &[Finding]) -> Vec<String> {
        let mut families: BTreeMap<&str, usize> = BTreeMap::new();
        self.beyond
            .iter()
            .for_each(|(family, _)| *families.entry(family).or_default() += 1);
        let rest = list(
            families
                .iter()
                .map(|(family, number)| format!("{number} of {family}")),
        );
        let is_beyond = |it: &&Finding| {
            self.beyond
                .iter()
                .any(|(_, id)| it.id.starts_with(&format!("{}:{id}:", it.rule)))
        };
        let only_deep = Vec::from_iter(
            results
                .iter()
                .filter(|it| it.outcome == Outcome::Fail)
                .filter(is_beyond),
        );
        let remark = match is_deep {
            _ if self.beyond.is_empty() => String::new(),
            false => format!("; --deep adds {rest}"),
            true if only_deep.is_empty() => {
                format!("; the default leaves out {rest}, which found nothing")
            }
            true => format!(
                "; the default leaves out {rest}, which found {}",
                list(only_deep.iter().map(|it| &it.id))
            ),
        };
        let tried = format!(
            "{} tried{remark}",
            count(self.experiments.len(), "disturbance")
        );
        let unstaged = (!self.unstaged.is_empty())
            .then(|| format!("this sandbox cannot bring about {}", list(&self.unstaged)));
        [tried].into_iter().chain(unstaged).collect()
    }
}

/// The likeliest first, and among equals one from each source in turn.
fn in_order(usage: &Usage) -> Vec<Disturbance> {
    let tokens = usage
        .held(ObjectKind::File)
        .filter(|it| usage.footprint.is_token(it));
    let watched = Vec::from_iter(tokens.map(|it| it.name.clone()));
    let mut all = Vec::new();
    let mut ids = HashSet::new();
    for &(family, source) in SOURCES {
        let mut turns: BTreeMap<Priority, usize> = BTreeMap::new();
        for disturbance in source(usage)
            .into_iter()
            .filter(|it| ids.insert(it.id.clone()))
        {
            let turn = *turns
                .entry(disturbance.odds)
                .and_modify(|turn| *turn += 1)
                .or_default();
            all.push((
                turn,
                Disturbance {
                    family,
                    watched: watched.clone(),
                    ..disturbance
                },
            ));
        }
    }
    all.sort_by_key(|(turn, disturbance)| (disturbance.odds, *turn));
    all.into_iter()
        .map(|(_, disturbance)| disturbance)
        .collect()
}
