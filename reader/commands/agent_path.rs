//! `ttsp agent-path`.

use std::io::{self, Write};

use anyhow::Result;

use crate::Status;
use crate::jvm::library;

pub fn run() -> Result<Status> {
    writeln!(io::stdout(), "{}", library::unpack()?.display())?;
    Ok(Status::FINE)
}
