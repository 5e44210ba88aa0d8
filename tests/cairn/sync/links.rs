//! Links between files, in fields and in bodies.

use serde_json::json;

use super::{Team, report};

#[test]
fn a_link_field_may_name_a_file_and_outlasts_its_edits() {
    let team = Team::new();
    team.write("incidents/paid, twice.md", report("Paid", ""));
    let fix = "---\nkind: dedup-schema\nkey: id\nfixes: ../incidents/paid, twice.md\n---\n# Fix\n";
    team.write("designs/fix.md", fix);
    team.sync([2, 0, 0, 0]);
    let incident = || team.at("incidents/paid,%20twice.md");
    assert_eq!(team.record("designs/fix.md")["fixes"], json!([incident()]));

    for ending in ["Edited.", "And again."] {
        team.write("incidents/paid, twice.md", report("Paid", ending));
        team.sync([0, 1, 0, 1]);
    }
    assert_eq!(team.server.about(incident())["remedies"]["items"][0]["title"], "Fix");
    team.write("designs/fix.md", format!("{fix}\nMore."));
    team.sync([0, 1, 0, 1]);
    assert_eq!(team.record("designs/fix.md")["fixes"], json!([incident()]));

    team.write("designs/fix.md", fix.replace("paid", "payed"));
    team.run(&[])
        .expect(1)
        .warns("fixes names incidents/payed, twice.md, which is no other lesson");
}

#[test]
fn files_that_name_each_other_settle_in_one_sync() {
    let team = Team::new();
    let write = |ending| {
        for (file, related) in [("a", "b.md, c.md"), ("b", "[a.md]"), ("c", "b.md")] {
            let text = format!("---\nrelated: {related}\n---\n{}", report(file, ending));
            team.write(&format!("{file}.md"), text);
        }
    };
    write("");
    team.sync([3, 0, 0, 0]);
    assert_eq!(team.record("a.md")["related"].as_array().unwrap().len(), 2);
    write("Edited.");
    team.sync([0, 3, 0, 0]);
    assert_eq!(team.titles(), ["a", "b", "c"]);
}
