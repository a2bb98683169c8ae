//! What a request gives up where a server refuses it for that alone.

use regex::regex;

use super::{
    refusal::Refusal,
    wire::{Fallbacks, Options},
};

/// Below this, a number in an error is no limit on a reply, but a status or an index.
const LEAST_OUTPUT_TOKENS: u64 = 1000;

impl Options {
    /// Gives up what `refusal` objects to, where the work can go on without. Returns what the user is told.
    pub(super) fn concede(&mut self, refusal: &Refusal) -> Option<String> {
        if !matches!(refusal.status, 400 | 422)
            || refusal.is_overflow()
            || refusal.is_policy_block()
        {
            return None;
        }
        let words = refusal.explanation().to_lowercase();
        let names = |field| words.contains(field);
        // LiteLLM speaks of its own fall-backs in every error.
        let names_fallbacks =
            regex!(r#"fallbacks[:'"`\\]|: fallbacks|side-fallback|anthropic-beta"#);
        if self.fallbacks == Fallbacks::Asked && names_fallbacks.is_match(&words) {
            self.fallbacks = Fallbacks::Never;
            return Some("The model server offers no fall-back model.".into());
        }
        if self.narrates && (names("display") || names("summar")) {
            self.narrates = false;
            return Some("The model server shows no summary of the model's thinking.".into());
        }
        if self.effort.is_some() && (names("effort") || names("output_config")) {
            let effort = self.effort.take()?;
            return Some(format!(
                "The model server does not take the effort {effort}, so it uses its own."
            ));
        }
        if self.marks_cache && names("cache_control") {
            self.marks_cache = false;
            return Some("The model server takes no cache markers, so turns may cost more.".into());
        }
        if self.limit_name == "max_tokens" && regex!("use .?max_completion_tokens").is_match(&words)
        {
            self.limit_name = "max_completion_tokens";
            return Some("The model server wants max_completion_tokens.".into());
        }
        self.output_tokens = lower_limit(&words, self.output_tokens)?;
        Some(format!(
            "The model server allows a reply of {} tokens.",
            self.output_tokens
        ))
    }
}

/// The limit on a reply that an error's `words` name, where they object to the one that was `asked`.
fn lower_limit(words: &str, asked: u64) -> Option<u64> {
    if !regex!("max(imum)?[_ ]?(output|completion|new)?[_ ]?tokens").is_match(words) {
        return None;
    }
    // A number after a dash or a letter is part of a name or a date.
    let numbers =
        regex!(r"(?:^|[^\w-])(\d{1,3}(?:,\d{3})+|\d+)\b( \(exclusive)?").captures_iter(words);
    let limits = numbers.filter_map(|found| {
        let number: u64 = found[1].replace(',', "").parse().ok()?;
        number.checked_sub(found.get(2).is_some().into())
    });
    let lower = LEAST_OUTPUT_TOKENS..asked;
    let named = limits.filter(|limit| lower.contains(limit)).max();
    let is_too_large = regex!("large|exceed|range|less than").is_match(words);
    named.or(Some(asked / 2).filter(|half| is_too_large && lower.contains(half)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_read_from_each_servers_words() {
        for words in [
            "invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
            "range of max_tokens should be [1,8192]",
            "max_tokens: 16000 > 8192, which is the maximum for claude-3-5-haiku-20241022",
            "error code: 400 - max_tokens is too large: 16000. this model supports at most 8,192",
            "`max_completion_tokens` must be less than or equal to `8192`",
            "the maximum tokens you requested exceeds the model limit of 8192",
            "maxoutputtokens value of 16000 but the range is from 1 (inclusive) to 8193 (exclusive)",
        ] {
            assert_eq!(lower_limit(words, 16_000), Some(8192), "{words}");
        }
        assert_eq!(lower_limit("max_tokens is too large", 16_000), Some(8000));
        assert_eq!(lower_limit("max_tokens is too large", 1500), None);
        assert_eq!(lower_limit("tool 8192 has no name", 16_000), None);
    }
}
