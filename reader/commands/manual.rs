//! `ttsp completions` and `ttsp man`: the command line, described for other programs.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, Status};

pub fn completions(shell: Shell) -> Result<Status> {
    // The generator panics on a failed write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "ttsp", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Status::FINE)
}

pub fn man(dir: &Path) -> Result<Status> {
    fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), dir))
        .with_context(|| format!("cannot write to {}", dir.display()))?;
    Ok(Status::FINE)
}
