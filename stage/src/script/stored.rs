//! The histories that OpenAI's Responses keeps for a client that sends only what is new.

use std::collections::HashMap;
use std::sync::Arc;

use proofrail_wires::{ErrorKind, Message, ProviderError, Request, Role};

use crate::journal::ModelRequest;

/// By response id, the request and the reply.
#[derive(Default)]
pub(super) struct StoredResponses(HashMap<String, (Arc<ModelRequest>, Message)>);

impl StoredResponses {
    pub(super) fn keep(&mut self, number: usize, request: Arc<ModelRequest>, reply: Message) {
        self.0.insert(format!("resp_{number}"), (request, reply));
    }

    /// Puts the history that `previous_response_id` names before the request's own messages.
    pub(super) fn expand(&self, request: &mut Request) -> Result<(), ProviderError> {
        let Some(id) = request.previous_response_id.take() else { return Ok(()) };
        let (earlier, reply) = self.0.get(&id).ok_or_else(|| {
            let message = format!("Previous response with id '{id}' not found.");
            ProviderError::new(ErrorKind::InvalidRequest, message)
                .with_code("previous_response_not_found")
        })?;
        // Instructions are not carried over from one response to the next.
        let history = earlier.body.messages.iter().filter(|message| message.role != Role::System);
        let start = request.messages.iter().take_while(|it| it.role == Role::System).count();
        request.messages.splice(start..start, history.chain([reply]).cloned());
        Ok(())
    }
}
