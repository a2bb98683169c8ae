//! Tells a finding that was posted before, wherever its line has moved since.

use std::collections::BTreeSet;

use aws_lc_rs::digest::{SHA256, digest};
use pullwright_protocol::{Review, ReviewFinding};
use serde::{Deserialize, Serialize};

/// Those of the findings that we have posted on a pull request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprints(pub BTreeSet<String>);

impl Fingerprints {
    /// The same words on two lines of one review are two findings, and both stay.
    pub fn without_repeats(&self, mut review: Review) -> Review {
        review
            .findings
            .retain(|finding| !self.0.contains(&fingerprint(finding)));
        review
    }
}

/// Of the path and the words, whatever their case and spacing.
pub fn fingerprint(finding: &ReviewFinding) -> String {
    let words: String = finding.body.to_lowercase().split_whitespace().collect();
    hex::encode(&digest(&SHA256, format!("{}\0{words}", finding.path).as_bytes()).as_ref()[..8])
}
