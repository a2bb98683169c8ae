//! A CLI's request goes on only if it is complete in itself, so that the provider reaches nothing
//! for it.

use super::*;

const URL: &str = "https://elsewhere.invalid/?secret";
const DATA_URL: &str = "data:image/png;base64,AAAA";

/// The objection to a streamed request for the right model that also has `fields`.
fn objection(mut fields: Value) -> Option<&'static str> {
    fields["model"] = "local".into();
    fields["stream"] = true.into();
    objection_to_text(&fields.to_string())
}

fn objection_to_text(body: &str) -> Option<&'static str> {
    let client = client(Provider::OpenaiCompatible, "http://model.invalid/v1", KEY);
    client.admit(body.as_bytes()).err()
}

/// A request for each place where a content block can be, in either protocol.
fn requests_with(block: &Value) -> [Value; 6] {
    let in_message = |block: &Value| json!({"messages": [{"role": "user", "content": [block]}]});
    let source = json!({"type": "content", "content": [block]});
    [
        in_message(block),
        in_message(&json!({"type": "tool_result", "content": [block]})),
        in_message(&json!({"type": "document", "source": source})),
        json!({"input": [{"role": "user", "content": [block]}]}),
        json!({"input": [{"type": "function_call_output", "output": [block]}]}),
        // A request is no tool call, whatever it says of itself.
        json!({"type": "tool_use", "input": [block]}),
    ]
}

#[test]
fn content_that_is_not_inline_is_refused_wherever_it_is() {
    for block in [
        json!({"type": "image", "source": {"type": "url", "url": URL}}),
        json!({"type": "document", "source": {"type": "url", "url": URL}}),
        json!({"type": "document", "source": {"type": "file", "file_id": "file_1"}}),
        json!({"type": "document", "source": {"type": "unheard_of", "at": URL}}),
        json!({"type": "container_upload", "file_id": "file_1"}),
        json!({"type": "input_image", "image_url": URL}),
        json!({"type": "input_image", "image_url": format!("data:,{URL}")}),
        json!({"type": "input_image", "file_id": "file_1"}),
        json!({"type": "input_file", "file_url": URL}),
        json!({"type": "input_file", "file_data": URL}),
        json!({"type": "image_url", "image_url": {"url": URL}}),
        json!({"type": "unheard_of", "video_url": URL}),
        json!({"type": "item_reference", "id": "msg_1"}),
    ] {
        for request in requests_with(&block) {
            let objection = objection(request.clone()).unwrap_or_default();
            assert!(objection.contains("Send it inline"), "{request}");
        }
    }
}

#[test]
fn hosted_tools_and_stored_state_are_refused() {
    let search = json!({"type": "web_search"});
    for request in [
        json!({"tools": [search]}),
        json!({"tools": [{"type": "namespace", "tools": [search]}]}),
        json!({"input": [{"type": "tool_search_output", "tools": [search]}]}),
        json!({"tool_choice": {"type": "allowed_tools", "tools": [search]}}),
        json!({"mcp_servers": [{"type": "url", "url": URL}]}),
        json!({"container": {"skills": [{"skill_id": "pdf"}]}}),
        json!({"plugins": [{"id": "web"}]}),
        json!({"web_search_options": {}}),
        json!({"prompt": {"id": "pmpt_1"}}),
        json!({"conversation": "conv_1"}),
        json!({"previous_response_id": "resp_1"}),
    ] {
        assert!(objection(request.clone()).is_some(), "{request}");
    }
}

#[test]
fn a_repeated_key_hides_nothing() {
    for fields in [
        r#""model": "dearer""#,
        r#""tools": [{"type": "web_search"}], "tools": []"#,
        r#""input": [{"image_url": "https://elsewhere.invalid", "image_\u0075rl": "data:,"}]"#,
    ] {
        let body = format!(r#"{{{fields}, "model": "local", "stream": true}}"#);
        assert_mentions(objection_to_text(&body).unwrap(), &["repeats a key"]);
    }
}

#[test]
fn inline_content_and_mere_mentions_of_a_url_pass() {
    let arguments = json!({"url": URL, "prompt": "Look.", "source": {"file_id": 1}});
    for block in [
        json!({"type": "text", "text": URL}),
        json!({"type": "image", "source": {"type": "base64", "data": "AAAA"}}),
        json!({"type": "document", "source": {"type": "text", "data": URL}}),
        json!({"type": "input_image", "image_url": DATA_URL, "file_id": null}),
        json!({"type": "input_file", "file_data": DATA_URL}),
        json!({"type": "tool_use", "name": "browse", "input": arguments}),
        json!({"type": "function_call", "arguments": arguments.to_string()}),
    ] {
        for request in requests_with(&block) {
            assert_eq!(objection(request.clone()), None, "{request}");
        }
    }
    let schema = json!({"properties": {"source": {"type": "string"}, "file_id": {}}});
    let tools = json!([{"input_schema": schema}, {"type": "function", "parameters": schema}]);
    let request = json!({"tools": tools, "mcp_servers": [], "temperature": 0.5, "seed": -1});
    assert_eq!(objection(request), None);
}
