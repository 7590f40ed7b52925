//! Reports, read by the programs that users read them with; the manual's commands; the loop from finding to proof.

#[path = "../all/reports/recording.rs"]
#[allow(dead_code)]
mod recording;
#[path = "../all/support/mod.rs"]
#[allow(dead_code, unused_imports)]
mod support;

mod fleets;
mod manual;
mod page;
mod proof;

/// The code blocks in one language on a page of the manual.
fn documented(page: &str, language: &str) -> Vec<String> {
    let page = std::fs::read_to_string(support::in_repository(page)).unwrap();
    page.split(&format!("```{language}\n")).skip(1).map(|block| block.split("```").next().unwrap().into()).collect()
}
