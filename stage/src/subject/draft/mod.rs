//! Drafts a subject file for an app, by starting the app and observing it.

mod sample;
mod survey;
mod variables;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use self::survey::FoundTool;
use self::variables::Variables;
use super::file::DriverKind;
use super::placeholders::PORT;
use crate::setup::Policy;

/// The checks use this many gated tools, and one allowed tool.
const GATED_TOOLS: usize = 3;

/// What the user has said about an app.
#[derive(Debug, Clone)]
pub struct Given {
    /// The command that starts the app.
    pub command: String,
    /// The URL of its chat endpoint.
    pub url: String,
    /// Its protocol, or `None` to try both.
    pub driver: Option<DriverKind>,
    /// Variables to set for it.
    pub env: BTreeMap<String, String>,
    /// Headers to send with each request.
    pub headers: BTreeMap<String, String>,
    /// The local ports that it may reach.
    pub ports: Vec<u16>,
    /// Whether it runs on this machine's network, which the user has confirmed to be harmless.
    pub is_on_host_network: bool,
}

/// A subject file that is yet to be saved.
#[derive(Debug)]
pub struct Draft {
    /// Its text.
    pub text: String,
    /// One line about each tool that the app offers.
    pub tools: Vec<String>,
    /// The app's variables that seem to name a service, and that the draft sets to `{effects}`.
    pub pointed_services: Vec<String>,
    /// The variables of that kind that the draft lists only as comments.
    pub unset_services: Vec<String>,
    /// The app's variables that name a SQLite file, and that the draft points into `{dir}`.
    pub moved_databases: Vec<String>,
}

impl Given {
    /// Starts the app in `folder`, and calls each tool that it offers the model.
    pub fn draft(
        mut self,
        folder: &Path,
        proofrail: &Path,
        timeout: Duration,
    ) -> Result<Draft, String> {
        let gets_port = self.env.values().chain([&self.command]).any(|it| it.contains(PORT));
        if self.url.contains(PORT) && !gets_port {
            self.env.insert("PORT".to_owned(), PORT.to_owned());
        }
        let Variables { services: mut unset_services, mut databases, fixed_databases } =
            Variables::find(folder, &self.env);
        // The survey approves real tool calls, which must not write to the user's own database.
        if !fixed_databases.is_empty() {
            return Err(format!(
                "the app's tools would really run, and could write to a database that its source \
                 names ({}); read the path from an environment variable, or work in a copy of the \
                 folder without that file",
                Vec::from_iter(fixed_databases).join(", ")
            ));
        }
        databases.retain(|name, _| !self.env.contains_key(name));
        let moved_databases: Vec<_> = databases.keys().cloned().collect();
        self.env.extend(databases);
        unset_services.retain(|name| !self.env.contains_key(name));
        let (driver, mut found) = survey::survey(&self, folder, proofrail, timeout)
            .map_err(|cause| with_moved_databases(cause, &moved_databases))?;
        let mut pointed_services = Vec::new();
        if !is_pointed(&found) && !unset_services.is_empty() {
            let mut guess = Self { driver: Some(driver), ..self.clone() };
            guess
                .env
                .extend(unset_services.iter().map(|name| (name.clone(), "{effects}".to_owned())));
            // This fails if one of the variables names the model's URL, and the user then has to
            // choose.
            let again = survey::survey(&guess, folder, proofrail, timeout).ok();
            if let Some((_, again)) = again.filter(|(_, again)| is_pointed(again)) {
                (self, found) = (guess, again);
                std::mem::swap(&mut pointed_services, &mut unset_services);
            }
        }
        let mut text = self.head(driver);
        text.extend(unset_services.iter().map(|name| format!("# {name} = \"{{effects}}\"\n")));
        let mut tools = Vec::new();
        for (tool, omission) in found.iter().zip(omissions(&found)) {
            let asks =
                if tool.policy == Policy::Ask { "asks for approval" } else { "does not ask" };
            let left_out =
                omission.map(|why| format!("; left out, since {why}")).unwrap_or_default();
            tools.push(format!("{}: {asks}{left_out}", tool.name));
            text += &table(tool, omission);
        }
        Ok(Draft { text, tools, pointed_services, unset_services, moved_databases })
    }

    /// Writes the file up to its tools. The text ends inside `[env]`.
    fn head(&self, driver: DriverKind) -> String {
        let driver = if driver == DriverKind::AiSdk { "ai-sdk" } else { "ag-ui" };
        let (command, url) = (toml::Value::from(&*self.command), toml::Value::from(&*self.url));
        let mut text =
            format!("format = 1\ndriver = \"{driver}\"\ncommand = {command}\nurl = {url}\n");
        if !self.ports.is_empty() {
            text += &format!("ports = {:?}\n", self.ports);
        }
        if self.is_on_host_network {
            text += "network = \"host\"\ntools_point_nowhere_real = true\n";
        }
        let members = |members| toml::to_string(members).unwrap_or_default();
        if !self.headers.is_empty() {
            text += &format!("\n[headers]\n{}", members(&self.headers));
        }
        text + "\n[env]\n" + &members(&self.env)
    }
}

/// An app may fail because its database is new, and no file yet shows the user why it is.
fn with_moved_databases(cause: String, names: &[String]) -> String {
    if names.is_empty() {
        return cause;
    }
    format!(
        "{cause}\nTo keep your data safe, it ran with an empty database in {}. If it needs tables, \
         create them in --command, or name a test database with --env.",
        names.join(", ")
    )
}

/// Whether an approved call has reached `{effects}`.
fn is_pointed(found: &[FoundTool]) -> bool {
    found.iter().any(|tool| tool.policy == Policy::Ask && tool.has_arrived)
}

/// For each tool, why the checks should not call it.
fn omissions(found: &[FoundTool]) -> Vec<Option<&'static str>> {
    let (mut gated, mut allowed) = (0..GATED_TOOLS, 0..1);
    let omission = |tool: &FoundTool| {
        let room = if tool.policy == Policy::Ask { &mut gated } else { &mut allowed };
        if !tool.sample.has_marker {
            Some("none of its arguments can hold {marker}")
        } else if is_pointed(found) && !tool.has_arrived {
            Some(
                "its call did not reach {effects} (if it writes a row or a file, give it a `count`)",
            )
        } else {
            room.next().is_none().then_some("the checks need no more tools of its kind")
        }
    };
    found.iter().map(omission).collect()
}

fn table(tool: &FoundTool, omission: Option<&str>) -> String {
    let policy = if tool.policy == Policy::Ask { "ask" } else { "allow" };
    let arguments =
        toml::Value::try_from(&tool.sample.arguments).map_or("{}".to_owned(), |it| it.to_string());
    let name = toml::Value::from(&*tool.name);
    let mut text =
        format!("[[tool]]\nname = {name}\npolicy = \"{policy}\"\narguments = {arguments}\n");
    text.extend(tool.sample.marker_digits.map(|digits| format!("marker_digits = {digits}\n")));
    match omission {
        None => format!("\n{text}"),
        Some(why) => {
            let lines: String = text.lines().map(|line| format!("# {line}\n")).collect();
            format!("\n# Left out, since {why}.\n{lines}")
        }
    }
}
