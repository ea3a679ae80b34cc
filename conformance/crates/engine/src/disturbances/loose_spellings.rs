//! Values as people type them: padded, or in another case.

use super::prelude::*;

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let mut all = Vec::new();
    for (parameter, value) in usage
        .given()
        .filter(|(it, value)| it.kind != "boolean" && !value.is_empty())
    {
        let name = &parameter.name;
        let is_number = value.bytes().all(|it| it.is_ascii_digit());
        let is_word = value.bytes().all(|it| it.is_ascii_lowercase());
        let spellings = [
            is_word.then(|| ("upper-case", value.to_uppercase(), Priority::Possible)),
            is_number.then(|| ("leading-zero", format!("0{value}"), Priority::Possible)),
            (!value.contains('/'))
                .then(|| ("trailing-space", format!("{value} "), Priority::Possible)),
            (!value.contains('/'))
                .then(|| ("leading-space", format!(" {value}"), Priority::Remote)),
        ];
        for (how, other, odds) in spellings.into_iter().flatten() {
            let disturbance = Disturbance::new(
                Tolerance::Alternative,
                format!("{name}:{how}"),
                format!("with {name}={other:?}"),
            );
            all.push(disturbance.odds(odds).set(name, other).short_life());
        }
    }
    all
}
