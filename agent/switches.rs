//! The environment variables that the agent reads, each a list with commas. Reading one allocates and takes a lock.

/// Fails if `TTSP_DISABLE` names the [feature](crate::trace::feature). It is a way round a feature that misbehaves.
pub fn unless_disabled(feature: &str) -> Result<(), String> {
    if lists("TTSP_DISABLE", feature) { Err("turned off by TTSP_DISABLE".into()) } else { Ok(()) }
}

/// Whether `TTSP_PANIC` names `part` of the agent. It lets tests show that a panic there spares the JVM.
pub fn panic_wanted(part: &str) -> bool {
    lists("TTSP_PANIC", part)
}

fn lists(variable: &str, item: &str) -> bool {
    std::env::var(variable).is_ok_and(|list| list.split(',').any(|listed| listed == item))
}
