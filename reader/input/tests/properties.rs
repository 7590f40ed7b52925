//! Any decorators, and any damage.

use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn any_jvm() -> impl Strategy<Value = Jvm> {
    let decorators = subsequence(vec!["t", "utc", "u", "tm", "um", "tn", "un", "hn", "p", "ti", "l", "tg"], 0..=12);
    (any::<u64>(), select(DIALECTS.to_vec()), decorators, any::<bool>())
        .prop_map(|(seed, dialect, decorators, details)| Jvm { seed, dialect, decorators, gc_every: 3, details })
}

fn scrap() -> impl Strategy<Value = Vec<u8>> {
    let needles = crate::input::log::message::NEEDLES.map(|(needle, _)| needle);
    let others = ["\n", "9999999999", "18446744073709551615", "0", "-", "] ", "[", ": ", ",", "]      [", "{\""];
    prop_oneof![select([&needles[..], &others].concat()).prop_map(Vec::from), prop::collection::vec(any::<u8>(), 0..4)]
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_decorators_give_the_figures_and_the_start_times(jvm in any_jvm(), comma in any::<bool>()) {
        let stops = jvm.first(12);
        let mut log = jvm.log(&stops).into_bytes();
        for at in (1..log.len()).filter(|_| comma) {
            let date = at > 3 && log[at - 3] == b':' && log[at - 2].is_ascii_digit() && log[at + 1..].get(3) == Some(&b'+');
            if log[at] == b'.' && !date && at > 100 {
                log[at] = b',';
            }
        }
        let run = clean_run(&[log]);
        prop_assert_eq!(figures(&run), truth(&stops));
        let printed = |name: &&str| jvm.dialect != Dialect::Jdk8 || ["t", "u"].contains(name);
        let has = |names: &[&str]| jvm.decorators.iter().any(|name| names.contains(name) && printed(name));
        prop_assert_eq!(run.axis_is_uptime, has(&["u", "um", "un"]));
        for (safepoint, stop) in run.safepoints.iter().zip(&stops) {
            if run.axis_is_uptime {
                prop_assert!(safepoint.begin_ns.unwrap().abs_diff(stop.begin as i64) <= 1_000_000);
            }
            if has(&["t", "utc", "tm"]) {
                let began = run.unix_ns(safepoint.begin_ns.unwrap()).unwrap();
                prop_assert!(began.abs_diff((jvm.origin() + stop.begin) as i64) <= 2_000_000);
            }
        }
    }

    #[test]
    fn damage_causes_no_panic_and_leaves_a_sound_model(
        jvm in any_jvm(),
        edits in prop::collection::vec((any::<Index>(), 0..12usize, scrap()), 1..12),
    ) {
        let stops = jvm.first(8);
        let mut bytes = (jvm.log(&stops) + &jvm.segment(0, &stops)).into_bytes();
        for (place, length, scrap) in edits {
            let at = place.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + length), scrap);
        }
        for run in try_read(&[bytes]).map_or(Vec::new(), |inputs| inputs.runs) {
            run.assert_sound();
        }
    }
}
