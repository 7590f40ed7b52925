//! `ttsp agent-path`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Finished, agent, scratch, ttsp};

fn printed_path(command: &mut Command) -> PathBuf {
    Finished::of(command.arg("agent-path")).success().stdout.trim_end().into()
}

#[test]
fn a_damaged_library_is_replaced() {
    let cache = scratch();
    let library = printed_path(ttsp().env("XDG_CACHE_HOME", cache.path()));
    assert!(library.starts_with(cache.path()));
    fs::write(&library, "torn").unwrap();
    assert_eq!(printed_path(ttsp().env("XDG_CACHE_HOME", cache.path())), library);
    assert!(fs::read(library).unwrap() == fs::read(agent()).unwrap());
}

#[test]
fn a_directory_that_others_can_write_is_never_used() {
    let (cache, tmp) = (scratch(), scratch());
    let open_up = |library: PathBuf| {
        fs::set_permissions(library.parent().unwrap(), Permissions::from_mode(0o777)).unwrap();
    };
    let command = || {
        let mut command = ttsp();
        command.env("XDG_CACHE_HOME", cache.path()).env("TMPDIR", tmp.path());
        command
    };
    open_up(printed_path(&mut command()));
    let fallback = printed_path(&mut command());
    assert!(fallback.starts_with(tmp.path()));

    open_up(fallback);
    let stderr = Finished::of(command().arg("agent-path")).exits(2).stderr;
    assert!(stderr.starts_with("ttsp: cannot unpack the agent: others can write") && stderr.contains("\nhint: "));
}

#[test]
fn a_broken_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = ttsp().arg("agent-path").stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
