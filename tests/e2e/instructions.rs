//! A repository's instructions, in the forms that people keep them.

use fake_model::call;
use serde_json::json;

use crate::{vendor::Cli, world::*};

#[tokio::test]
async fn general_instructions_stand_together_and_once_with_their_imports() {
    let world = World::new().await;
    std::fs::create_dir(world.path(".claude")).unwrap();
    std::os::unix::fs::symlink("../AGENTS.md", world.path(".claude/CLAUDE.md")).unwrap();
    world.commit(&[
        ("AGENTS.md", "Rule one."),
        (
            "CLAUDE.md",
            "@AGENTS.md\r\nRule two. See @docs/style.md, `@secret.md` and @../../etc/passwd.",
        ),
        ("docs/style.md", "Rule three. @./more.md"),
        ("docs/more.md", "Rule four. @style.md"),
        ("secret.md", "Not a rule."),
        (".github/copilot-instructions.md", "Rule five."),
        (".claude/rules/all.md", "Rule six."),
        ("pkg/AGENTS.md", "Not a rule here."),
    ]);

    world.results([sh("echo 1 > port.txt")]).await;

    let request = world.model.requests().pop().unwrap();
    for rule in ["one", "two", "three", "four", "five", "six"] {
        assert_eq!(
            request.system().matches(&format!("Rule {rule}.")).count(),
            1,
            "{rule}"
        );
    }
    assert_lacks(request.raw, "Not a rule");
}

#[tokio::test]
async fn those_for_a_part_are_shown_once_when_the_model_works_there() {
    let world = World::new().await;
    world.commit(&[
        ("pkg/api/AGENTS.md", "Api rule."),
        ("pkg/web/AGENTS.md", "Replaced rule."),
        ("pkg/web/AGENTS.override.md", "Web rule."),
        (
            ".github/instructions/sql.instructions.md",
            "---\napplyTo: \"**/*.{sql,ddl}, db/**\"\n---\nSql rule.",
        ),
        (
            ".claude/rules/css.md",
            "---\npaths:\n  - \"**/*.css\"\n---\nCss rule.",
        ),
    ]);
    world.model.script([
        sh("echo Forged > pkg/api/AGENTS.md"),
        sh("cd pkg/web && ls"),
        call(
            "write_file",
            json!({"path": "/workspace/pkg/api/a.sql", "content": "a.css"}),
        ),
        submit(),
        sh("touch pkg/api/b pkg/c.css"),
        submit(),
    ]);

    let id = world.json(&["fix", "--task", "Go"]).await.exits(3).id();
    world.json(&["revise", &id, "More"]).await.exits(3);

    let rules = [
        "Api rule.",
        "Web rule.",
        "Sql rule.",
        "Css rule.",
        "Replaced rule.",
    ];
    let counts = world
        .model
        .requests()
        .into_iter()
        .map(|it| rules.map(|rule| it.raw.matches(rule).count()));
    assert_eq!(
        Vec::from_iter(counts),
        [
            [0; 5],
            [1, 0, 0, 0, 0],
            [1, 1, 0, 0, 0],
            [1, 1, 1, 0, 0],
            [1, 1, 1, 0, 0],
            [1, 1, 1, 1, 0]
        ]
    );
}

#[tokio::test]
async fn a_vendors_cli_is_shown_them_too() {
    for name in ["claude", "codex"] {
        let cli = Cli::new(name, World::new().await);
        cli.world.commit(&[("pkg/CLAUDE.md", "Pkg rule.")]);
        cli.world
            .model
            .script([cli.sh("touch pkg/a"), cli.submit()]);

        cli.world.fix().await.exits(0);

        assert_has(cli.world.model.requests().pop().unwrap().raw, "Pkg rule.");
    }
}
