use std::{fs, path::Path};

#[test]
fn each_target_takes_its_seeds() {
    for (name, target) in pullwright_fuzz::TARGETS {
        for seed in fs::read_dir(
            Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("seeds")
                .join(name),
        )
        .unwrap()
        {
            target(&fs::read(seed.unwrap().path()).unwrap());
        }
    }
}
