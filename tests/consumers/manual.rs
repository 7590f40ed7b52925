//! Runs the manual's commands, as printed, in a small Maven and Gradle project whose one stall is known.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::documented;
use crate::support::{Finished, Running, in_repository, run, scratch, take_turn};

/// Commands that build or install ttsp, time it, or never end. Other checks run them, or their like.
const ELSEWHERE: [&str; 4] = ["cargo ", ".ci/", "dist/", "--follow"];
const CULPRIT: &str = "> BigCopy.copy";

/// Makes the files that the manual takes for granted.
const SET_UP: &str = r#"
cp -r "$REPOSITORY"/tests/consumers/project/. .
cp "$REPOSITORY"/probe-java/{Probe,BigCopy}.java src/main/java
javac -Xlint:all -Werror -d classes src/main/java/*.java
jar cfe app.jar App -C classes .
cp app.jar old.jar
jar cfe new.jar 'App$Fixed' -C classes .
java -agentpath:"$(ttsp agent-path)"=out.ndjson -Xlog:safepoint,gc:file=gc.log -jar app.jar
mkdir traces
cp out.ndjson traces
"#;

/// A shell in `project`, with ttsp and the system's JDK on its path. That one has the system's certificates.
fn shell(project: &Path, script: &str) -> Command {
    let own = Path::new(env!("CARGO_BIN_EXE_ttsp")).parent().unwrap();
    let mut bash = Command::new("bash");
    bash.args(["-ec", script]).current_dir(project).env_remove("JAVA_HOME").env("REPOSITORY", in_repository(""));
    bash.env("PATH", format!("{}:{}", own.display(), std::env::var("PATH").unwrap()));
    bash.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).env("TMPDIR", project);
    bash
}

fn project() -> TempDir {
    let project = scratch();
    run(&mut shell(project.path(), SET_UP)).success();
    let build = project.path().join("build.gradle");
    fs::write(&build, fs::read_to_string(&build).unwrap() + &documented("docs/setups.md", "groovy").concat()).unwrap();
    project
}

/// Runs one block in a copy of the project.
fn follow(project: &Path, block: &str) -> Finished {
    let copy = scratch();
    Finished::of(Command::new("cp").arg("-r").arg(project.join(".")).arg(copy.path())).success();
    if !block.contains("PID") {
        return run(&mut shell(copy.path(), block));
    }
    // It ends by itself, some seconds after the commands before the attach.
    let mut jvm = Running::start(&mut shell(copy.path(), "exec java -Drounds=400 -jar app.jar"));
    jvm.wait_for_line("ready");
    run(&mut shell(copy.path(), &block.replace("PID", &jvm.pid().to_string())))
}

#[test]
fn every_command_of_the_manual_does_what_it_says() {
    let _turn = take_turn();
    let project = project();
    let pages = fs::read_dir(in_repository("docs"))
        .unwrap()
        .map(|page| format!("docs/{}", page.unwrap().file_name().display()));
    let pages = pages.filter(|page| page.ends_with(".md")).chain(["README.md".into()]);
    let mut blocks: Vec<_> = pages.flat_map(|page| documented(&page, "sh")).collect();
    blocks.retain(|block| !ELSEWHERE.iter().any(|word| block.contains(word)));
    assert!(blocks.len() >= 12, "{blocks:?}");
    for block in blocks {
        let finished = follow(project.path(), &block);
        let (last, output) = (block.lines().last().unwrap(), finished.stdout + &finished.stderr);
        let (statuses, expected): (&[i32], _) = match last.split(' ').take(2).collect::<Vec<_>>()[..] {
            ["ttsp", "doctor"] => (&[0], "self-test      passed"),
            ["ttsp", "check"] => (&[1], CULPRIT),
            // A stall during start-up on one side only makes the whole inconclusive.
            ["ttsp", "diff"] => (&[0, 3], "BETTER"),
            ["ttsp", _] => (&[0], CULPRIT),
            _ => (&[0], "ready"),
        };
        assert!(statuses.contains(&finished.status.code().unwrap()), "{}:\n{block}{output}", finished.status);
        assert!(output.contains(expected), "no {expected:?} from:\n{block}{output}");
    }
}
