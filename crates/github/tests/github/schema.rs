use std::{fs, path::Path, process::Command};

/// For each query, what GitHub's published schema holds against it.
fn objections(queries: &[String]) -> Vec<Vec<String>> {
    const SCRIPT: &str = "
        import { validate } from '@octokit/graphql-schema';
        const queries = JSON.parse(process.argv[1]);
        console.log(JSON.stringify(queries.map(query => validate(query).map(error => error.message))));";
    let output = Command::new("node")
        .args([
            "--input-type=module",
            "-e",
            SCRIPT,
            &serde_json::to_string(queries).unwrap(),
        ])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .expect("this test needs Node.js");
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "run `npm ci` in the workspace's root first\n{stderr}"
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn every_query_is_valid_and_a_misspelt_one_is_not() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("queries");
    let files = fs::read_dir(folder)
        .unwrap()
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    let (fragments, queries): (Vec<_>, Vec<_>) =
        files.partition(|text| text.starts_with("fragment"));
    let fragments = fragments.concat();
    let complete = |query: String| {
        if query.contains("...Post") {
            query + &fragments
        } else {
            query
        }
    };
    let mut queries: Vec<_> = queries.into_iter().map(complete).collect();
    let reads_posts = queries
        .iter()
        .find(|query| query.contains("lastEditedAt"))
        .unwrap();
    queries.push(reads_posts.replace("lastEditedAt", "lastEdited"));

    let mut objections = objections(&queries);
    assert!(objections.pop().unwrap()[0].starts_with(r#"Cannot query field "lastEdited""#));
    assert_eq!(objections.concat(), [""; 0]);
}
