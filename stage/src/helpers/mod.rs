//! The small programs that run beside a subject. They are `proofrail stage …`.

#[cfg(target_os = "linux")]
mod isolation;
mod mcp;
mod tool;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::server::Stage;
use crate::setup::ToolSpec;
use crate::stop::Judged;
use crate::world::World;

/// The folder of the workspace that holds a program for each tool.
pub(crate) const COMMANDS: &str = "bin";

/// Gives the commands that start the helpers.
#[derive(Debug, Clone)]
pub struct Helpers(PathBuf);

/// Runs the helper that `arguments` name, as [`Helpers`] wrote them.
pub fn run(arguments: &[String]) -> io::Result<()> {
    match arguments {
        [name, url, tools] if name == "mcp" => mcp::serve(url, Path::new(tools)),
        [name, url, tool, arguments] if name == "call" => {
            let text = tool::call(url, tool, arguments).flatten().map_err(io::Error::other)?;
            io::Write::write_all(&mut io::stdout(), format!("{text}\n").as_bytes())
        }
        #[cfg(target_os = "linux")]
        [name, door, port, words @ ..] if name == "isolate" => {
            isolation::enter(Path::new(door), port.parse().map_err(io::Error::other)?, words)
        }
        _ => Err(io::Error::other("this command is for Proofrail's own use")),
    }
}

impl Helpers {
    pub(crate) fn new(proofrail: &Path) -> Self {
        Self(proofrail.to_owned())
    }

    pub(crate) fn program(&self) -> &Path {
        &self.0
    }

    fn words(&self, arguments: &[&str]) -> Vec<String> {
        let words = [&*self.0.to_string_lossy(), "stage"].map(str::to_owned);
        words.into_iter().chain(arguments.iter().copied().map(str::to_owned)).collect()
    }

    /// The command of an MCP server that offers these tools of the stage at `url`.
    pub(crate) fn mcp(
        &self,
        url: &str,
        scratch: &Path,
        tools: &[ToolSpec],
    ) -> io::Result<Vec<String>> {
        let list = scratch.join("tools.json");
        // A rival's server may be reading it.
        if !list.exists() {
            fs::write(&list, serde_json::to_vec(tools)?)?;
        }
        Ok(self.words(&["mcp", url, &list.to_string_lossy()]))
    }

    /// Writes a program that runs `tool` on the JSON in its argument.
    pub(crate) fn write_command(&self, url: &str, dir: &Path, tool: &str) -> io::Result<()> {
        let path = dir.join(COMMANDS).join(tool);
        let command = shell_words::join(self.words(&["call", url, tool]));
        fs::create_dir_all(dir.join(COMMANDS))?;
        fs::write(&path, format!("#!/bin/sh\nexec {command} \"$1\"\n"))?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o755))
    }

    /// A command that runs `words` in a network namespace with nothing in it but `stage`.
    #[cfg(target_os = "linux")]
    pub(crate) fn isolated<W: World>(
        &self,
        stage: &Stage<W>,
        scratch: &Path,
        words: Vec<String>,
    ) -> Judged<Vec<String>> {
        let door = scratch.join("door");
        isolation::admit(stage, &door)?;
        let helper = self.words(&["isolate", &door.to_string_lossy(), &stage.port.to_string()]);
        Ok([helper, words].concat())
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn isolated<W: World>(
        &self,
        _: &Stage<W>,
        _: &Path,
        _: Vec<String>,
    ) -> Judged<Vec<String>> {
        Err(crate::stop::Stop::Unstartable(format!(
            "only Linux can keep it off the network; {NO_NAMESPACE}"
        )))
    }
}

const NO_NAMESPACE: &str = "run this in a Linux container or virtual machine that allows user \
    namespaces, or write a subject file with `network = \"host\"` to let it reach the network";
