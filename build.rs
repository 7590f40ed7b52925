//! Builds the agent on its own, for the `ttsp` binary to embed: `cargo install` installs binaries only.

use std::env;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let platform = ["OS", "ARCH", "ENV"].map(|key| variable(&format!("CARGO_CFG_TARGET_{key}"))).join(" ");
    let name = match platform.trim_end() {
        "linux x86_64 gnu" | "linux aarch64 gnu" => "libttsp.so",
        "macos aarch64" => {
            // By default the library would carry the path that it was built at.
            println!("cargo::rustc-link-arg-cdylib=-Wl,-install_name,@rpath/libttsp.dylib");
            "libttsp.dylib"
        }
        other => {
            println!("cargo::error=ttsp runs on Linux with glibc (x86-64, aarch64) and macOS (arm64), not on {other}");
            return;
        }
    };
    // The nested build runs this script too, without the feature.
    if env::var_os("CARGO_FEATURE_CLI").is_none() {
        return;
    }
    let out_dir = PathBuf::from(variable("OUT_DIR"));

    // Clippy links nothing, and has an OUT_DIR of its own. `cargo check` shares one with `cargo build`.
    let linting = env::var("RUSTC_WORKSPACE_WRAPPER").is_ok_and(|wrapper| wrapper.contains("clippy-driver"));
    let library = if linting { Vec::new() } else { build_agent(&out_dir, name) };

    let mut hasher = DefaultHasher::new();
    hasher.write(&library);
    fs::write(out_dir.join("agent.bin"), library).expect("cannot write to OUT_DIR");
    println!("cargo::rustc-env=TTSP_AGENT_NAME={name}");
    println!("cargo::rustc-env=TTSP_AGENT_HASH={:016x}", hasher.finish());
}

/// Always optimised: the agent runs inside the pauses that it measures.
fn build_agent(out_dir: &Path, name: &str) -> Vec<u8> {
    for input in ["agent", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let target = variable("TARGET");
    // Cargo holds a lock on the outer build's directory.
    let build_dir = env::var_os("TTSP_AGENT_BUILD_DIR").map_or_else(|| out_dir.join("agent"), PathBuf::from);
    let status = Command::new(variable("CARGO"))
        .args(["rustc", "--lib", "--crate-type=cdylib", "--release", "--locked", "--no-default-features"])
        .args(["--target", &target])
        .env("CARGO_TARGET_DIR", &build_dir)
        .env("CARGO_BUILD_BUILD_DIR", &build_dir)
        .env_remove("CARGO_FEATURE_CLI")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cannot start cargo");
    assert!(status.success(), "the agent did not build");
    fs::read(build_dir.join(target).join("release").join(name)).expect("cannot read the agent")
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}
