//! Prices and providers.

use super::*;

fn facts(model: &str) -> Facts {
    Catalog::default().facts(model)
}

#[test]
fn a_name_is_known_behind_any_gateways_prefix() {
    let sonnet = facts("claude-sonnet-5-6");
    assert_eq!(
        (sonnet.context_tokens, sonnet.output_tokens),
        (1_000_000, 128_000)
    );
    for name in [
        "anthropic/claude-sonnet-5.6",
        "openrouter/anthropic/claude-sonnet-5-6",
        "bedrock/us.anthropic.claude-sonnet-5-6-20261221-v1:0",
        "vertex_ai/claude-sonnet-5-6@default",
        "databricks-claude-sonnet-5-6",
        "Claude-Sonnet-5-6[1m]",
    ] {
        assert_eq!(facts(name), sonnet, "{name}");
    }
    assert_eq!(facts("azure/gpt-6.3-astra"), facts("gpt-6.3-astra"));
    assert_eq!(facts("openai/gpt-oss-20b").family, Family::Other);
}

#[test]
fn only_a_date_is_ignored_in_a_models_name() {
    assert!(facts("gpt-5.4").price.is_some());
    assert_eq!(facts("gpt-5.4-2026-03-05"), facts("gpt-5.4"));
    assert_eq!(facts("claude-haiku-4-5-20251001").context_tokens, 200_000);
    for name in ["gpt-5.4-pro", "claude-opus-5-9", "", "模型模型模型x"] {
        assert_eq!(
            (facts(name).price, facts(name).context_tokens),
            (None, 128_000),
            "{name}"
        );
    }
}

#[test]
fn each_kind_of_token_has_its_price() {
    let tokens = Tokens {
        input: 7_000_000,
        cache_read: 2_000_000,
        cache_write: 4_000_000,
        output: 100_000,
    };
    assert_eq!(Price::UNKNOWN.cost(tokens), 10.0 + 2.0 + 50.0 + 5.0);
}

#[test]
fn providers_have_one_name_and_priced_defaults() {
    for provider in Provider::APIS {
        assert_eq!(provider.to_string().parse(), Ok(provider));
        assert_eq!(json!(provider), provider.to_string());
        assert!(
            provider
                .default_model()
                .is_none_or(|model| facts(model).price.is_some())
        );
    }
    assert_mentions(
        &"gemini".parse::<Provider>().unwrap_err(),
        &["gemini", "openai-compatible"],
    );
}
