//! Tells a finding that was posted before, wherever its line has moved since.

use std::collections::BTreeSet;

use aws_lc_rs::digest::{SHA256, digest};
use pullwright_protocol::{Review, ReviewFinding};
use serde::{Deserialize, Serialize};

/// The fingerprints of the findings that we have posted on a pull request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprints(pub BTreeSet<String>);

impl Fingerprints {
    /// `review` without the findings that were posted before. The same words on two lines of one review
    /// are two findings, and both stay.
    pub fn without_repeats(&self, mut review: Review) -> Review {
        review
            .findings
            .retain(|finding| !self.0.contains(&fingerprint(finding)));
        review
    }
}

/// A short hash of a finding's path and words, whatever their case and spacing.
pub fn fingerprint(finding: &ReviewFinding) -> String {
    let words: String = finding.body.to_lowercase().split_whitespace().collect();
    let text = format!("{}\0{words}", finding.path);
    let hash = digest(&SHA256, text.as_bytes());
    hex::encode(&hash.as_ref()[..8])
}
