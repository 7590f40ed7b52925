//! The `ttsp` command.

fn main() {}
