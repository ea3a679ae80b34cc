use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "defaults-in-use",
    level: Level::Should,
    summary: "passing an advertised default changes nothing",
    source: "Good practice",
    explanation: "People copy defaults from the documentation into configurations. ocfkit compares exit codes, files, \
                  ports and command lines of a run without the parameter and one with its default. A default that \
                  leaves no trace outside the agent cannot be checked.",
    needs: "default-fits-type start-when-stopped",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    // Leaving out a path that the user gave would send the agent to one that they did not.
    let is_harmless = |default: &str| {
        !default.contains('/') || default.starts_with("/run/") || default.starts_with("/var/run/")
    };
    // A default beneath that of a parameter which the user changed is meant to move with it.
    let changed = lab
        .metadata
        .parameters
        .iter()
        .filter(|it| lab.given(&it.name).is_some());
    let moved: Vec<&str> = changed.filter_map(|it| it.default.as_deref()).collect();
    let follows_another = |default: &str| {
        moved.iter().any(|dir| {
            default
                .strip_prefix(dir)
                .is_some_and(|rest| rest.starts_with('/'))
        })
    };
    let optional = lab
        .metadata
        .parameters
        .iter()
        .filter(|it| !it.required && !it.is_deprecated());
    let usable = optional
        .filter_map(|it| Some((it, it.default.as_deref()?)))
        .filter(|(it, default)| {
            it.misfit(default).is_none()
                && (lab.given(&it.name).is_none() || is_harmless(default))
                && !follows_another(default)
        });
    let defaults: Vec<(&str, String)> = usable
        .map(|(it, default)| {
            (
                &*it.name,
                default.replace("RESOURCE_ID", lab.resource_name()),
            )
        })
        .collect();
    if defaults.is_empty() {
        return NotPassed::inapplicable("it advertises no default to try");
    }
    lab.need_sandbox()?;
    // Together first, since most agents pass. Without a value that the user gave, the resource may not start at all.
    let (given, unset): (Vec<_>, Vec<_>) = defaults
        .into_iter()
        .partition(|(name, _)| lab.given(name).is_some());
    let together = if unset.is_empty() {
        Ok(())
    } else {
        compare(lab, &unset)
    };
    let (suspects, cleared) = if together.worked()? {
        (&[][..], &unset[..])
    } else {
        (&unset[..], &[][..])
    };
    for (name, _) in cleared {
        lab.note_attempt(name, Fate::Passed);
    }
    let singly = |default: &(&str, String)| {
        lab.variation(default.0, compare(lab, std::slice::from_ref(default)))
    };
    let chosen = lab
        .options
        .named
        .within_budget(suspects.iter().chain(&given), |(name, _)| name);
    NotPassed::gravest(lab.map(chosen, singly)?.into_iter().chain([Ok(())]))
}

fn compare(lab: &RuleContext, defaults: &[(&str, String)]) -> RuleResult {
    let omitted: Vec<_> = defaults.iter().map(|(name, _)| (*name, None)).collect();
    let passed: Vec<_> = defaults
        .iter()
        .map(|(name, value)| (*name, Some(value.as_str())))
        .collect();
    let Some(contrast) = lab.contrast([&omitted, &passed], |only| {
        difference(only, defaults).is_some()
    })?
    else {
        return Ok(());
    };
    let Some([without, with]) = difference(&contrast.only, defaults) else {
        return Ok(());
    };
    let message = format!(
        "passing {}={}, the advertised default, changes what the agent does",
        defaults[0].0, defaults[0].1
    );
    Err(Failure::new(
        &contrast.transcript,
        message,
        format!("as without it: {without}"),
        with,
    )
    .into())
}

/// What shows without the default, and what with it.
///
/// A file or a port that comes or goes counts, and so does the same thing with another value. A mere
/// extra argument or line does not, since it may only spell out the service's own default.
fn difference(only: &[Marks; 2], defaults: &[(&str, String)]) -> Option<[String; 2]> {
    let is_boolean = defaults
        .iter()
        .any(|(_, default)| ocfkit_ocf::boolean(default).is_some());
    let counterparts = |side: usize, mark: &Mark| {
        Vec::from_iter(
            only[1 - side]
                .iter()
                .filter(|it| (it.aspect, &it.place) == (mark.aspect, &mark.place)),
        )
    };
    let is_swap = |without: &Mark, with: &Mark| {
        let [old, new] =
            [without, with].map(|mark| mark.value.split(['\0', ' ', '\n']).collect::<Vec<_>>());
        let is_default = |(old, new): (&&str, &&str)| {
            old == new
                || (!old.is_empty()
                    && !old.ends_with('=')
                    && defaults.iter().any(|(_, default)| new.contains(default)))
        };
        let swapped = old.len() == new.len() && old.iter().zip(&new).all(is_default);
        match with.aspect {
            Aspect::Result | Aspect::Port => true,
            Aspect::File => swapped || (is_boolean && old.len() == new.len()),
            Aspect::Process | Aspect::Command => {
                swapped && (old[0] == new[0] || with.aspect == Aspect::Process)
            }
            Aspect::Repetition | Aspect::Output => false,
        }
    };
    let swap = only[0].iter().find_map(|without| {
        Some(
            [
                without,
                counterparts(0, without)
                    .into_iter()
                    .find(|with| is_swap(without, with))?,
            ]
            .map(Mark::to_string),
        )
    });
    let comes_or_goes = |mark: &&Mark| matches!(mark.aspect, Aspect::File | Aspect::Port);
    let lone = [0, 1].map(|side| {
        only[side]
            .iter()
            .filter(comes_or_goes)
            .find(|it| counterparts(side, it).is_empty())
    });
    let shown = lone.map(|mark| mark.map_or("nothing of the kind".into(), Mark::to_string));
    swap.or(lone.iter().any(Option::is_some).then_some(shown))
}
