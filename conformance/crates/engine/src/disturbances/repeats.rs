//! An operation comes when its work is already done.

use super::prelude::*;

/// Other rules judge the results, so only what the witness sees matters here.
pub fn all(_: &Usage) -> Vec<Disturbance> {
    let repeated = |id: &str, circumstances: &str| {
        Disturbance::new(Tolerance::Open, id, circumstances).followed()
    };
    vec![
        repeated("start:twice", "after a second start")
            .start()
            .start()
            .then([Op::Stop.into()]),
        repeated("stop:needless", "on a stopped resource").then([Op::Stop.into()]),
    ]
}
