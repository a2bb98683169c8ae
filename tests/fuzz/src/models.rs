//! A model's stream in each protocol, read by us or relayed, and the lines that the CLIs print.

use std::sync::LazyLock;

use pullwright_agent::{
    ModelChoice, Vendor,
    model::{Client, Endpoint, Message, Prompt, Provider, RequestCache},
};
use serde_json::Value;

use crate::{block_on, pieces, response};

const KEY: &str = "sk-secret";

static CLIENTS: LazyLock<[Client; 3]> = LazyLock::new(|| {
    Provider::APIS.map(|provider| {
        let endpoint = Endpoint::new(
            provider,
            "http://model.invalid".parse().unwrap(),
            Some(KEY.into()),
        );
        let choice = ModelChoice {
            provider,
            model: "model".into(),
            effort: None,
        };
        Client::new(endpoint, &choice, Default::default()).unwrap()
    })
});

pub fn check(input: &[u8]) {
    for line in input
        .split(|byte| *byte == b'\n')
        .flat_map(serde_json::from_slice::<Value>)
    {
        for vendor in [Provider::Claude, Provider::Codex]
            .into_iter()
            .filter_map(Vendor::of)
        {
            vendor.events(&line);
        }
    }
    block_on(async {
        for client in &*CLIENTS {
            let _ = client.admit(input);
            read(client, input).await;
        }
        for client in &CLIENTS[..2] {
            relay(client, input).await;
        }
    });
}

/// However it is cut, a stream gives one reply, which can be stored and sent back.
async fn read(client: &Client, input: &[u8]) {
    let reply = client.read_reply(response([input])).await;
    assert_eq!(client.read_reply(response(pieces(input))).await, reply);
    let Some(reply) = reply else { return };

    let messages = [Message::User("Fix it.".into()), Message::Assistant(reply)];
    serde_json::from_str::<Vec<Message>>(&serde_json::to_string(&messages).unwrap()).unwrap();
    let prompt = Prompt {
        system: "",
        tools: &[],
        images: &[],
        messages: &messages,
        cache: &RequestCache::default(),
    };
    serde_json::from_slice::<Value>(&client.write_request(prompt)).unwrap();
}

/// However a stream is cut, its whole events pass as they are, unless they hold the key.
async fn relay(client: &Client, input: &[u8]) {
    let relayed = client.relayed(response(pieces(input))).await;
    assert_eq!(client.relayed(response([input])).await, relayed);
    if !String::from_utf8_lossy(input).contains(KEY) {
        assert_eq!(relayed, whole_events(input));
    }
}

/// `input` up to the end of its last blank line.
fn whole_events(mut input: &[u8]) -> &[u8] {
    while let [shorter @ .., _] = input {
        let line_ends: [&[u8]; 3] = [b"\r\n", b"\n", b"\r"];
        let before = line_ends.iter().find_map(|end| input.strip_suffix(*end));
        if let Some([] | [.., b'\r' | b'\n'] | b"\xef\xbb\xbf") = before {
            break;
        }
        input = shorter;
    }
    input
}
