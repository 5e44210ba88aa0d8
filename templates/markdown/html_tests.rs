//! The HTML that people write on GitHub.

use super::safe_html::check_html;
use super::tests::{html, text};
use super::{Setting, render};

#[test]
fn ordinary_github_html_is_formatted() {
    let link = "<a href=\"https://a.example/?a&amp;b\" rel=\"nofollow ugc\">";
    for (written, shown) in [
        ("<details><summary><b>Logs</b></summary>x</details>", "<summary><strong>Logs</strong></s"),
        ("<details>\n<summary><h3>Logs</h3></summary>\n\nx\n\n</details>", "<h2 id=\"at-logs\">"),
        (
            "See <a href=\"https://a.example/?a&amp;b\" target=\"_blank\" rel=\"noopener\">it</a>",
            link,
        ),
        ("<a href='https://a.example/?a&b'><img src=/b.svg alt=CI></a>", link),
        ("Run <code>a &lt; b</code> or <tt>c</tt>", "<code>a &lt; b</code> or <code>c</code>"),
        ("<p align=\"center\">One<p>Two</p>", "<p>One</p><p>Two</p>"),
        ("|a|\n|-|\n|<ul><li>b</li><li>c</ul>|", "<td><ul><li>b</li><li>c</li></ul></td>"),
        ("|a|\n|-|\n|<ol start=3><li>b</ol><p>c</p>|", "<ol start=\"3\"><li>b</li></ol><p>c</p>"),
        ("|a|\n|-|\n|<li>b</li>|", "<td><li>b</li></td>"),
        (
            "<i>a</i> <s>b</s> <u>c</u> <mark>d</mark>",
            "<em>a</em> <del>b</del> <ins>c</ins> <mark>",
        ),
        ("<dl><dt>Key<dd>An id</dl>", "<dl><dt>Key</dt><dd>An id</dd></dl>"),
        ("<div align=center>\n\n**a**\n\n</div>", "<div>\n<p><strong>a</strong></p>\n</div>"),
        (
            "<pre lang=sql><code>a &amp;&amp;\n b</code></pre>",
            "<code>a &amp;&amp;\n b</code></pre>",
        ),
        ("<blockquote>a</blockquote><hr>", "<blockquote>a</blockquote><hr>"),
        ("<font color=red><small>a</small></font> <span>b</span>", "<p>a b</p>"),
        ("<table><colgroup><col></colgroup><tr><td><b>a</b></table>", "<td><strong>a</strong>"),
    ] {
        let html = html(written);
        assert!(html.contains(shown) && !html.contains("unshown"), "{written}: {html}");
        assert!(!text(written).contains('>'), "{written}: {html}");
    }
}

#[test]
fn a_link_in_html_obeys_the_rules_for_links() {
    assert_eq!(text("<a href=\"javascript:x\">a</a>"), "a (javascript:x)");
    assert!(html("<a href=\"#cause\">a</a>\n\n<h2>Cause</h2>").contains("href=\"#at-cause\" rel"));
}

/// A browser would copy such a link into each block, at the cost of its address each time.
#[test]
fn a_link_cannot_stay_open_over_several_blocks() {
    for written in [
        "a <a href=/x>b\n\nc\n\nd</a>",
        "<p><a href=/x>b<p>c<p>d</a>",
        "a <ul><li>[b<li>c<li>d](/x)</ul>",
    ] {
        assert!(html(written).matches("<a ").count() <= 1, "{written}: {}", html(written));
    }
}

#[test]
fn any_mixture_of_tags_and_markdown_is_safe() {
    let tags = "a b code dd details div dl h1 h3 li ol p picture pre summary table td tr ul x";
    let tags = tags.split(' ').flat_map(|tag| [format!("<{tag}>"), format!("</{tag}>")]);
    let others = [
        "<a href=/x>",
        "<a href='javascript:x' onclick=x>",
        "<a id=q>",
        "<div class=badge>",
        "<hr>",
        "<img src=/x>",
        "\n\n",
        "\n",
        "\n# ",
        "\n- ",
        "\n> ",
        "*",
        "[",
        "](/y)",
        "[^n]",
        "\n[^n]: ",
        "\n|a|\n|-|\n|",
        "&",
        "w",
        " ",
    ];
    let pieces: Vec<String> = tags.chain(others.map(String::from)).collect();
    for seed in 0..1_500_u32 {
        let choices = *blake3::hash(&seed.to_le_bytes()).as_bytes();
        let source = choices.map(|it| &*pieces[usize::from(it) % pieces.len()]).concat();
        check_html(&render(&source, &Setting::body_under("Title")).0);
    }
}
