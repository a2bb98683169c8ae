//! Notices a server that drops part of a prompt in silence. Ollama drops what does not fit its
//! context and answers anyway; only its count gives that away.

use super::{Message, ModelError, Prompt, Reply, estimate, wire};

/// Below this, a count is more likely a server's stand-in than a context size.
const MIN_READ_TOKENS: u64 = 1000;
/// Tokenizers differ, so the shortfall must be larger than this, and a third of the prompt.
const TOLERATED_TOKENS: u64 = 2000;

/// Fails if the server has counted far fewer tokens than `prompt` has.
pub fn check(prompt: Prompt<'_>, request_bytes: usize, reply: &Reply) -> Result<(), ModelError> {
    let read = reply.tokens.map_or(0, |tokens| tokens.input);
    if read < MIN_READ_TOKENS {
        return Ok(());
    }
    // A request has no more letters than bytes, which mostly saves counting them.
    if read >= estimate::tokens(request_bytes) * 2 / 3 {
        return Ok(());
    }
    let sent = fewest_tokens(prompt);
    if read >= sent * 2 / 3 || sent - read <= TOLERATED_TOKENS {
        return Ok(());
    }
    Err(ModelError::Fatal(format!(
        "The model server read only {read} tokens of a prompt of at least {sent}, and silently dropped \
         the rest. Raise its context size (for Ollama, start it with OLLAMA_CONTEXT_LENGTH=32768 or more), \
         and set PULLWRIGHT_CONTEXT_TOKENS to the same number."
    )))
}

/// A low estimate of a prompt's tokens, from its letters and digits alone.
fn fewest_tokens(prompt: Prompt<'_>) -> u64 {
    let messages: usize = prompt.messages.iter().map(message_letters).sum();
    let tools: usize = prompt
        .tools
        .iter()
        .map(|tool| letters(&tool.description))
        .sum();
    estimate::tokens(letters(prompt.system) + messages + tools)
}

fn message_letters(message: &Message) -> usize {
    match message {
        Message::User(text) => letters(text),
        Message::Assistant(reply) => {
            let mut total = letters(&reply.text);
            for call in &reply.calls {
                total += letters(&wire::replayed_input(call).to_string());
            }
            total
        }
        Message::Results(results) => results.iter().map(|result| letters(&result.output)).sum(),
    }
}

fn letters(text: &str) -> usize {
    text.bytes().filter(u8::is_ascii_alphanumeric).count()
}
