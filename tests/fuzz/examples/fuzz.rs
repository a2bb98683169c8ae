//! Hands libFuzzer the target that `FUZZ_TARGET` names. `scripts/fuzz` builds and runs it.

#![no_main]

use std::{env, sync::LazyLock};

use pullwright_fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS
        .iter()
        .find(|(name, _)| *name == wanted)
        .expect("FUZZ_TARGET names a folder of seeds")
        .1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
