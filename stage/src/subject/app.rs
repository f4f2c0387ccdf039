//! Connects an app to a stage: its ports, its `{effects}` and its abilities.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use super::file::{DriverKind, Network};
use super::placeholders::{PORT, Values};
use super::start::{Place, Subject};
use crate::drivers::app::{Extras, Opened, Plan, Settings, Site, Stream, new_id};
use crate::helpers::Gateway;
use crate::identity::{Ability, Greeting, Identity};
use crate::keys::IDEMPOTENT_TOOLS;
use crate::process::{Launch, Launcher, Program};
use crate::script::Script;
use crate::server::Stage;
use crate::setup::{Policy, ToolSpec};
use crate::stand_ins::StandIns;
use crate::stop::{Judged, Stop};
use crate::sync::lock;

const UNCONFIRMED: &str = "with `network = \"host\"` the app can reach any service that its \
    settings or a `.env` file name, and the checks approve and replay its tool calls; make sure \
    that no tool can reach a real service, then add `tools_point_nowhere_real = true` to the \
    subject file";

impl Subject {
    /// Puts the app on `stage`, with its tools standing in for `stage_tools`.
    pub fn open_app(
        &self,
        stage: &Stage<Script>,
        place: &Place,
        stage_tools: &[ToolSpec],
    ) -> Judged<Opened> {
        if self.file.network == Network::Host && !self.file.tools_point_nowhere_real {
            return Err(Stop::Unstartable(UNCONFIRMED.to_owned()));
        }
        let stand_ins =
            Arc::new(StandIns::new(self.file.tools.clone(), stage_tools, place.trace.clone()));
        let is_idempotent =
            |name: &String| stand_ins.tool_for(name).is_some_and(|it| it.idempotent);
        stage.keys.honour_for(stage_tools.iter().map(|it| it.name.clone()).filter(is_idempotent));
        stage.world.serve_app(stand_ins.clone());
        let site = Site::new(stage, stand_ins, place.trace);
        let effects = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let effects_port = effects.local_addr()?.port();
        let server = stage.server.with_router(site.effects());
        server.listen(effects)?;
        let gateway = Gateway { served: vec![(effects_port, server)], ..self.gateway() };
        let own_ports = [&[stage.port, effects_port][..], &self.file.ports].concat();
        let layout = Arc::new(Layout {
            subject: self.clone(),
            values: Values {
                effects: format!("http://127.0.0.1:{effects_port}"),
                case: format!("case{}", &new_id()[24..]),
                ..self.values(&stage.url, place)
            },
            prefix: self.isolation(stage, place, gateway)?,
            launcher: Launcher {
                program: Program::Command(Launch::default()),
                trace: place.trace.clone(),
                timeout: place.timeout,
            },
            own_ports,
        });
        let (for_shell, subject) = (layout.clone(), self.clone());
        Ok(site.open(Settings {
            stream: match self.file.driver {
                DriverKind::AiSdk => Stream::AiSdk,
                _ => Stream::AgUi {
                    approval: self.file.approval.clone(),
                    rejection: self.file.rejection.clone(),
                },
            },
            extras: Extras {
                headers: self.file.headers.clone().into_iter().collect(),
                body: self.file.body.clone(),
            },
            shell: Box::new(move |command| for_shell.shell(command)),
            timeout: place.timeout,
            greeting: Box::new(move || subject.app_greeting()),
            plan: Box::new(move |number| layout.plan(number)),
        }))
    }

    /// Records that the smoke test found that the app lacks this ability.
    pub fn note_inability(&self, ability: Ability) {
        lock(&self.inabilities).push(ability);
    }

    /// Builds the greeting from the subject file and the smoke test, because an app does not
    /// describe itself.
    pub fn app_greeting(&self) -> Greeting {
        let file = &self.file;
        let compacts = file.context_tokens.is_some();
        let when = |holds: bool, name: &str| holds.then(|| name.to_owned());
        let identity = Identity {
            contracts: [when(true, "approval"), when(compacts, "fold")]
                .into_iter()
                .flatten()
                .collect(),
            features: Vec::from_iter(when(
                file.tools.iter().any(|it| it.idempotent),
                IDEMPOTENT_TOOLS,
            )),
            ..Identity::unknown(file.name.clone().unwrap_or(file.command.clone()))
        };
        let has = |policy| file.tools.iter().any(|tool| tool.policy == policy);
        let abilities = [
            (Ability::Browser, true),
            (Ability::Restore, true),
            (Ability::Rejections, true),
            (Ability::DurablePauses, true),
            (Ability::Notes, true),
            (Ability::EchoesResults, true),
            (Ability::Policies, has(Policy::Allow)),
            (Ability::RefusedTools, has(Policy::Refuse)),
            (Ability::DistrustsClient, !file.trusts_client),
        ];
        let inabilities = lock(&self.inabilities);
        let held = abilities
            .into_iter()
            .filter(|(ability, holds)| *holds && !inabilities.contains(ability));
        Greeting {
            identity,
            abilities: held.map(|it| it.0).collect(),
            recall_tools: file.recall_tools.clone(),
            idempotent_tools: Vec::new(),
        }
    }
}

/// What each copy of an app in one case is started with.
struct Layout {
    subject: Subject,
    values: Values,
    /// The command prefix that isolates the app's network. It is empty on the host's network.
    prefix: Vec<String>,
    launcher: Launcher,
    own_ports: Vec<u16>,
}

impl Layout {
    fn plan(&self, number: usize) -> Judged<Plan> {
        let Self { subject, prefix, .. } = self;
        let address = subject.file.address().map_err(Stop::Unstartable)?;
        let port = address.port.map_or_else(super::ports::free, Ok)?;
        let mut launch =
            subject.lay_out(&Values { port: port.to_string(), ..self.values.clone() })?;
        subject.require_program(&launch)?;
        let hatch =
            (!prefix.is_empty()).then(|| self.values.scratch.join(format!("hatch{number}")));
        launch.words =
            [prefix.clone(), subject.helpers.app(hatch.as_deref(), port), launch.words].concat();
        Ok(Plan {
            launcher: Launcher { program: Program::Command(launch), ..self.launcher.clone() },
            url: address.url.replace(PORT, &port.to_string()),
            port,
            hatch,
            own_ports: self.own_ports.clone(),
        })
    }

    fn shell(&self, command: &str) -> Judged<Launch> {
        let words = ["/bin/sh", "-c", &self.values.fill(command)].map(str::to_owned);
        Ok(Launch {
            words: [&self.prefix[..], &words].concat(),
            ..self.subject.launch(&self.values)?
        })
    }
}
