//! Reading what earlier releases stored.
//!
//! The attributes that they wrote need no code here. The election's readers take a missing
//! `version` for 1, and a list of names with or without a comma at its end.

/// The settings that earlier releases wrote to postgresql.auto.conf, and that are handed back to
/// the administrator.
///
/// This one would limit the slots of subscribers and backup tools as well as the agent's.
pub const RETIRED_SETTINGS: [&str; 1] = ["max_slot_wal_keep_size"];

/// Whether the agent wrote a setting that `ocfkit.managed` lists, in a postgresql.auto.conf with
/// these checksums.
///
/// A file without `ocfkit.written` has no checksums, so there the list alone decides.
pub fn is_written_by_agent(checksums: Option<&str>, checksum: &str) -> bool {
    match checksums {
        Some(checksums) => checksums.split(' ').any(|listed| listed == checksum),
        None => true,
    }
}

#[cfg(test)]
mod tests {
    use crate::model::config::AutoConf;
    use crate::model::{Announcement, PositionReport, PromotionRecord};

    #[test]
    fn what_the_first_release_wrote_is_read_whole() {
        let text = "version=1 term=4 node=db-1.example system=7 timeline=3 fork=2:1/A0 floor=3:1/FF000000 end=3:2/0 \
                    witnesses=a,b";
        let record = PromotionRecord::parse(text).unwrap();
        assert_eq!(
            (record.floor.lsn, record.to_string()),
            (0x1_FF00_0000, text.into())
        );
        assert_eq!(
            PromotionRecord::parse(&text.replace("version=1", "version=2")),
            None
        );

        let text = "version=1 term=4 system=7 point=3:1/A0";
        assert_eq!(
            PositionReport::parse(text, 4).unwrap().format_for_term(4),
            text
        );
        assert_eq!(PositionReport::parse(text, 5), None);
        assert_eq!(
            Announcement::parse("term=4 nodes=a,b", 4)
                .unwrap()
                .followers,
            ["a", "b"]
        );
        assert_eq!(
            Announcement::parse("term=4 nodes=", 4),
            Some(Announcement::default())
        );
    }

    #[test]
    fn followers_are_read_with_or_without_a_comma_at_the_end() {
        let expected = Announcement {
            followers: vec!["a".into(), "b".into()],
            oldest: Some(9),
        };
        for text in [
            "term=2 nodes=a,b, version=1 oldest=9",
            "term=2 nodes=a,b version=1 oldest=9",
        ] {
            assert_eq!(Announcement::parse(text, 2), Some(expected.clone()));
        }
    }

    #[test]
    fn the_file_of_the_first_release_is_understood() {
        let old = "ocfkit.was_hot_standby = off\nocfkit.was_hot_standby = 'hidden'\nhot_standby = 'on'\n\
                   ocfkit.managed = 'hot_standby'\n";
        let handed_back = AutoConf::parse(old.as_bytes()).apply(&[("hot_standby", None)]);
        assert_eq!(
            String::from_utf8(handed_back).unwrap(),
            "hot_standby = off\nocfkit.managed = ''\nocfkit.written = 'version=1'\n"
        );
    }
}
