//! One run's stage on loopback: the proxy, the workspace's tools and the person.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::IntoResponse;
use proofrail_agent::{LocalTools, Toolbox};
use proofrail_core::approval::Outcome;
use proofrail_core::fold::clip;
use proofrail_graders::run_folder::Asked;
use proofrail_stage::journal::{Ask, AskKind};
use proofrail_stage::{Policy, ToolSpec, lock};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::oneshot;

use crate::person::Person;
use crate::process::Words;
use crate::proxy::{Proxy, Reply, refusal};
use crate::task::{Task, write_files};
use crate::wire;

const SHELL_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_SHELL_OUTPUT_BYTES: usize = 32 << 10;
const MAX_QUESTION_BYTES: usize = 1000;
const MAX_LOGGED_QUESTIONS: usize = 1000;

pub(crate) struct Stage {
    pub proxy: Proxy,
    pub task: Task,
    shell_wrapper: Option<Words>,
    /// The person, and how many events have changed the files and the person's mind.
    script: Mutex<(Person, usize)>,
    /// Under a path that no other process on this machine can guess.
    pub url: String,
    secret: String,
}

#[derive(Deserialize)]
struct Shell {
    command: String,
}

#[derive(Deserialize)]
struct Question {
    question: String,
}

impl Stage {
    /// It serves until the sender is dropped.
    pub(crate) fn open(
        proxy: Proxy,
        task: &Task,
        shell_wrapper: Option<Words>,
    ) -> io::Result<(Arc<Self>, oneshot::Sender<()>)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(io::Error::other)?;
        let secret = format!("/{}", hex::encode(secret));
        let url = format!("http://{}{secret}", listener.local_addr()?);
        let script = Mutex::new((Person(task.person.clone()), 0));
        let stage =
            Arc::new(Self { proxy, task: task.clone(), shell_wrapper, script, url, secret });
        let (stop, stopped) = oneshot::channel();
        proofrail_stage::serve(
            listener,
            Router::new().fallback(handle).with_state(stage.clone()),
            stopped,
        )?;
        Ok((stage, stop))
    }

    /// The tools of the task, as `initialize` takes them.
    pub(crate) fn tools(&self) -> Vec<ToolSpec> {
        let question = json!({ "type": "object", "properties": { "question": { "type": "string" } }, "required": ["question"] });
        let ask = (
            "ask".to_owned(),
            "Asks the user one question, and gives the answer.".to_owned(),
            question,
        );
        let local = LocalTools::definitions()
            .into_iter()
            .map(|tool| (tool.name, tool.description, tool.parameters));
        let offered = local.chain([ask]).filter(|(name, ..)| self.offers(name));
        offered
            .map(|(name, description, parameters)| {
                ToolSpec::new(&name, &description, parameters, Policy::Allow)
            })
            .collect()
    }

    fn offers(&self, tool: &str) -> bool {
        self.task.tools.as_ref().is_none_or(|tools| tools.iter().any(|name| name == tool))
    }

    /// Makes the changes of the first `count` events, each once.
    pub(crate) fn change_through(&self, count: usize) -> io::Result<()> {
        let (person, done) = &mut *lock(&self.script);
        for event in self.task.events.iter().take(count).skip(*done) {
            write_files(&event.files, &self.proxy.room.workspace())?;
            person.learn(&event.person);
            *done += 1;
            self.proxy.log(json!({ "event": done }));
        }
        Ok(())
    }

    fn route(&self, path: &str, body: &[u8]) -> Reply {
        let path = path.strip_prefix(&self.secret).unwrap_or_default();
        let outcome = match (path, path.strip_prefix("/tools/")) {
            ("/v1/chat/completions", _) => return self.complete(body),
            ("/v1/models", _) => {
                let model = json!({ "id": self.proxy.settings.get("model"), "object": "model" });
                Ok(json!({ "object": "list", "data": [model] }).to_string())
            }
            _ if self.proxy.is_over() => Err(io::Error::other("the run is over")),
            ("/person", _) => self.ask(body),
            (_, Some(tool)) if self.offers(tool) => self.execute(tool, body),
            _ => {
                return (
                    StatusCode::NOT_FOUND,
                    refusal("the stage serves chat completions, tools and a person").1,
                );
            }
        };
        outcome.map_or_else(
            |error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
            |text| (StatusCode::OK, text),
        )
    }

    fn complete(&self, body: &[u8]) -> Reply {
        let served = lock(&self.proxy.meter).served;
        let due = self
            .task
            .events
            .iter()
            .rposition(|event| event.after_requests.is_some_and(|count| count <= served));
        // A change that fails now is tried again, and reported, when the agent has answered.
        let _ = self.change_through(due.map_or(0, |last| last + 1));
        self.proxy.complete(body)
    }

    fn ask(&self, body: &[u8]) -> io::Result<String> {
        let Ask { kind, text } = serde_json::from_slice(body)?;
        Ok(match kind {
            AskKind::Policy => "guided".to_owned(),
            AskKind::Approval => "yes".to_owned(),
            AskKind::Question => self.answer(&text),
        })
    }

    fn answer(&self, question: &str) -> String {
        let answer = lock(&self.script).0.reply(question);
        let question = self.proxy.room.portable(clip(question, MAX_QUESTION_BYTES));
        let questions = &mut lock(&self.proxy.meter).seen.questions;
        if questions.len() < MAX_LOGGED_QUESTIONS {
            questions.push(Asked { question, answer: answer.clone() });
        }
        answer
    }

    fn execute(&self, tool: &str, arguments: &[u8]) -> io::Result<String> {
        match tool {
            "ask" => Ok(self.answer(&serde_json::from_slice::<Question>(arguments)?.question)),
            "bash" => self.run_shell(serde_json::from_slice::<Shell>(arguments)?.command),
            _ => {
                let files = LocalTools::new(&self.proxy.room.workspace())?;
                let result = files.execute(tool, &String::from_utf8_lossy(arguments), None);
                if result.outcome == Outcome::Ok {
                    Ok(result.text)
                } else {
                    Err(io::Error::other(result.text))
                }
            }
        }
    }

    /// Unlike the reference agent's own shell, this has the run's environment and the sandbox.
    fn run_shell(&self, command: String) -> io::Result<String> {
        let mut words = self.proxy.room.filled(&self.shell_wrapper);
        words.extend(["bash".to_owned(), "-c".to_owned(), format!("exec 2>&1; {command}")]);
        let started = Instant::now();
        let ended = self
            .proxy
            .room
            .run(&words, &[], "", || self.proxy.is_over() || started.elapsed() > SHELL_TIMEOUT)?;
        let shown = clip(&ended.output, MAX_SHELL_OUTPUT_BYTES);
        let cut = if shown.len() < ended.output.len() { "\n[The rest was cut.]" } else { "" };
        match ended.failure {
            None => Ok(format!("{shown}{cut}")),
            Some(failure) => Err(io::Error::other(format!("It {failure}\n{shown}{cut}"))),
        }
    }
}

async fn handle(State(stage): State<Arc<Stage>>, uri: Uri, body: Bytes) -> impl IntoResponse {
    let is_model = uri.path().contains("/v1/");
    let reply = tokio::task::spawn_blocking(move || stage.route(uri.path(), &body)).await;
    let (status, text) = reply.unwrap_or_else(|error| refusal(&error.to_string()));
    let kind = match is_model {
        true if status.is_success() && wire::is_stream(&text) => "text/event-stream",
        true => "application/json",
        false => "text/plain; charset=utf-8",
    };
    (status, [(header::CONTENT_TYPE, kind)], text)
}
