//! Values that are wrong, and may get past validation all the same.

use super::address_spellings::address;
use super::prelude::*;

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let mut all = Vec::new();
    for parameter in usage
        .lab
        .metadata
        .parameters
        .iter()
        .filter(|it| !it.is_secret() && !it.is_deprecated())
    {
        let (name, Some(value)) = (&parameter.name, usage.lab.value(parameter)) else {
            continue;
        };
        let is_number = value.parse::<u64>().is_ok();
        let mistakes = [
            (is_number || address(value).is_some()).then_some(("word", "many", Priority::Possible)),
            is_number.then_some(("negative", "-1", Priority::Remote)),
            is_number.then_some(("huge", "99999999999999999999", Priority::Remote)),
            Some((
                "empty",
                "",
                if usage.lab.given(name).is_some() {
                    Priority::Possible
                } else {
                    Priority::Remote
                },
            )),
        ];
        for (how, wrong, odds) in mistakes.into_iter().flatten() {
            let disturbance = Disturbance::new(
                Tolerance::Open,
                format!("{name}:{how}"),
                format!("with {name}={wrong:?}"),
            );
            all.push(
                disturbance
                    .odds(odds)
                    .at_most(Level::Advice)
                    .set(name, wrong)
                    .then(usage.validation())
                    .start()
                    .monitor_and_stop(),
            );
        }
    }
    all
}
