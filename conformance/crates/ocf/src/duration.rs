//! Durations as Pacemaker writes them.

use std::time::Duration;

/// Parses `20`, `20s`, `500ms`, `2min`, `1h` or ISO 8601's `PT10S`.
pub fn parse(text: &str) -> Option<Duration> {
    let text = text.trim().to_ascii_lowercase();
    if let Some(period) = text.strip_prefix('p') {
        return parse_iso(period);
    }
    let unit_start = text.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, unit) = text.split_at(unit_start.unwrap_or(text.len()));
    // Pacemaker drops a fraction.
    let number: u64 = number.split('.').next()?.parse().ok()?;
    let microseconds = match unit.trim_start() {
        "us" | "usec" => 1,
        "ms" | "msec" => 1000,
        "" | "s" | "sec" => 1_000_000,
        "m" | "min" => 60_000_000,
        "h" | "hr" => 3_600_000_000,
        _ => return None,
    };
    number.checked_mul(microseconds).map(Duration::from_micros)
}

/// Parses what follows the `p` of an ISO 8601 duration, in lower case.
fn parse_iso(period: &str) -> Option<Duration> {
    let (date, time) = period.split_once('t').unwrap_or((period, ""));
    let mut seconds: Option<u32> = None;
    for (part, is_time) in [(date, false), (time, true)] {
        for field in part.split_inclusive(|c: char| c.is_ascii_alphabetic()) {
            let (number, unit) = field.split_at_checked(field.len() - 1)?;
            let scale = match (unit, is_time) {
                ("w", false) => 604_800,
                ("d", false) => 86_400,
                // Pacemaker needs the T only to tell minutes from months.
                ("h", _) => 3600,
                ("m", true) => 60,
                ("s", _) => 1,
                _ => return None,
            };
            let field_seconds = number.parse::<u32>().ok()?.checked_mul(scale)?;
            let total = seconds.unwrap_or(0).checked_add(field_seconds)?;
            seconds = Some(total);
        }
    }
    seconds.map(|seconds| Duration::from_secs(seconds.into()))
}

/// Writes a duration the way a cluster configuration would.
pub fn format(duration: Duration) -> String {
    match duration.subsec_millis() {
        0 => format!("{}s", duration.as_secs()),
        _ => format!("{}ms", duration.as_millis()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_unit() {
        let forms = [
            ("20", 20_000),
            ("20S", 20_000),
            ("5 ms", 5),
            ("2min", 120_000),
            ("1hr", 3_600_000),
            ("PT1M5S", 65_000),
            ("P10S", 10_000),
        ];
        for (text, milliseconds) in forms {
            assert_eq!(
                parse(text),
                Some(Duration::from_millis(milliseconds)),
                "{text}"
            );
        }
    }

    #[test]
    fn refuses_the_rest() {
        for text in [
            "",
            "s",
            "1d",
            "-5",
            "P",
            "PT5",
            "Pé",
            "99999999999999999999h",
            "soon",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
