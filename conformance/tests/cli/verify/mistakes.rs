//! The common mistakes, each beside its repair and, where the scheduler shows it, its real
//! consequence.

mod cluster;
mod constraints;
mod mistake;
mod resources;

use serde_json::Value;

use self::mistake::Mistake;
use super::builders::*;
use crate::support::*;

pub fn all() -> Vec<Mistake> {
    let mut mistakes = constraints::all();
    mistakes.extend(resources::all());
    mistakes.extend(cluster::all());
    mistakes
}

/// The report, without the rule that any resource confined to one node trips.
fn verify_without_node_loss(cib: &str) -> Value {
    subject(&[
        "verify",
        &Scratch::new().file("cib.xml", cib),
        "--skip",
        "survives-node-loss",
    ])
}

#[test]
fn each_mistake_is_reported_alone_and_its_repair_passes() {
    in_parallel(all(), |mistake| {
        let subject = verify_without_node_loss(&mistake.broken);
        assert_eq!(
            failed_rules(&subject, ALL_LEVELS),
            [mistake.rule],
            "{}\n{subject}",
            mistake.message
        );
        let finding = result(&subject, mistake.rule);
        assert_eq!(finding["level"], mistake.level, "{finding}");
        assert!(
            finding["message"]
                .as_str()
                .unwrap()
                .contains(mistake.message),
            "{finding}"
        );
        assert_eq!(
            failed_rules(&verify(&mistake.repaired), ALL_LEVELS),
            [""; 0],
            "{}",
            mistake.repaired
        );
    });
}

#[test]
fn each_mistake_has_its_consequence_in_the_real_pacemaker() {
    in_parallel(all(), |mistake| {
        let Some(happens) = mistake.consequence else {
            return;
        };
        assert!(
            happens(&mistake.broken),
            "{}: nothing goes wrong",
            mistake.message
        );
        assert!(
            !happens(&mistake.repaired),
            "{}: the repair does not help",
            mistake.message
        );
    });
}

#[test]
fn sound_configurations_that_resemble_the_mistakes_pass() {
    let for_address =
        |constraint: &str| constraint.replace("'a'", "'ip'").replace("id='", "id='ip-");
    let through_address = for_address(AFTER_PROMOTION) + &for_address(WITH_PROMOTED);
    let with_address = |constraints: &str| {
        database(&(through_address.clone() + constraints))
            .replace("</resources>", &(address("ip") + "</resources>"))
    };
    let by_attribute = "<rsc_location id='r' rsc='a'><rule id='q' score='-INFINITY'>\
        <expression id='e' attribute='role' operation='ne' value='primary'/></rule></rsc_location>";
    let single = with_meta(&clone("c", &dummies("b")), "clone-max=1");
    let sound = [
        // A client that connects through the address, and a service that follows the address.
        with_address(AFTER_PROMOTION),
        with_address(&(WITH_PROMOTED.to_owned() + &order("ip", "a"))),
        database(&format!("{AFTER_PROMOTION}{by_attribute}")),
        database(&(AFTER_PROMOTION.to_owned() + &WITH_PROMOTED.replace("Promoted", "Unpromoted"))),
        database(&(AFTER_PROMOTION.to_owned() + &WITH_PROMOTED.replace("INFINITY", "2000"))),
        database(
            &(AFTER_PROMOTION.to_owned()
                + &with_attributes(&together("c", "a"), "rsc-role='Promoted'")),
        ),
        database(&(order("a", "c") + WITH_PROMOTED)),
        cib(2, &(single + &dummies("a")), &together("c", "a")),
        with_property(&cib(2, &dummies("a"), ""), "no-quorum-policy=ignore"),
        with_property(
            &with_fencing(&cib(3, &dummies("a"), "")),
            "have-watchdog=true",
        ),
        cib(2, &with_meta(&dummies("a"), "allow-migrate=true"), ""),
        // A part of a CIB says nothing about fencing.
        format!("<resources>{}</resources>", dummies("a")),
    ];
    in_parallel(sound.into(), |cib| {
        assert_eq!(
            failed_rules(&verify_without_node_loss(&cib), ALL_LEVELS),
            [""; 0],
            "{cib}"
        )
    });
}
