//! A machine with one of the vendors' CLIs, and what its model would say.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use fake_model::{Turn, call};
use serde_json::{Value, json};

use crate::world::World;

pub struct Cli {
    pub world: World,
    pub name: &'static str,
}

impl Cli {
    pub fn new(name: &'static str, mut world: World) -> Self {
        world.set("PROVIDER", name);
        let modules = Path::new(env!("CARGO_MANIFEST_DIR")).join("node_modules");
        let (arch, short) = if cfg!(target_arch = "aarch64") {
            ("aarch64", "arm64")
        } else {
            ("x86_64", "x64")
        };
        let package = modules.join(match name {
            "claude" => format!("@anthropic-ai/claude-code-linux-{short}"),
            _ => format!("@openai/codex-linux-{short}/vendor/{arch}-unknown-linux-musl"),
        });
        assert!(
            package.exists(),
            "{} is missing: run npm ci",
            package.display()
        );
        // The links in `node_modules/.bin` would lead to nothing in a sandbox.
        world.set(
            "PATH",
            format!("{0}:{0}/bin:{1}", package.display(), world.env["PATH"]),
        );
        Self { world, name }
    }

    pub fn tool(&self, name: &str, input: Value) -> Turn {
        match self.name {
            "claude" => call(name, input),
            _ => call("exec", format!("text(await tools.{name}({input}))").into()),
        }
    }

    pub fn sh(&self, command: &str) -> Turn {
        match self.name {
            "claude" => self.tool("Bash", json!({ "command": command })),
            _ => self.tool("exec_command", json!({ "cmd": command })),
        }
    }

    pub fn submit(&self) -> Turn {
        let words = json!({"title": "Refuse port 0", "summary": "Refused.", "commit_message": "fix: port 0"});
        self.tool("mcp__pullwright__submit", words)
    }

    /// Puts a script in the CLI's place.
    pub fn replace(&mut self, script: &str) {
        let path = format!("../bin/{}", self.name);
        self.world.write(&path, format!("#!/bin/bash\n{script}"));
        fs::set_permissions(self.world.path(&path), fs::Permissions::from_mode(0o755)).unwrap();
        self.world.set(
            "PATH",
            format!("{}:/usr/bin:/bin", self.world.path("../bin").display()),
        );
    }
}
