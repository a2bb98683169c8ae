//! Programs' output, without what only a terminal understands.

use regex::regex;

/// `output` without its codes for colours, links and the cursor.
pub fn without_colours(output: &str) -> String {
    let codes = regex!(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([AB0])");
    codes.replace_all(output, "").into()
}
