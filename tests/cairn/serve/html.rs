//! Just enough of a browser to read our own pages and submit their forms.

use regex::Regex;

use crate::support::{Http, Reply};

/// The first group of each match, unescaped.
pub fn captures(page: &Reply, pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    pattern.captures_iter(&page.text).map(|found| unescape(&found[1])).collect()
}

fn unescape(html: &str) -> String {
    html.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}

/// A page's form, holding what a browser would send if nothing were touched.
#[derive(Debug, Clone)]
pub struct Form {
    action: String,
    fields: Vec<(String, String)>,
}

impl Form {
    #[track_caller]
    pub fn on(page: &Reply) -> Self {
        let action = captures(page, r#"<form method="post" action="([^"]*)""#).pop();
        let controls = [
            r#"<input[^>]* type="(?:checkbox|radio)" name="(\w+)" value="([^"]*)" checked"#,
            r#"<input type="hidden" name="(\w+)" value="([^"]*)""#,
            r#"<input[^>]* name="(\w+)" type="(?:text|password)"(?: value="([^"]*)")?"#,
            r#"<textarea[^>]* name="(\w+)"[^>]*>\n?([^<]*)"#,
            r#"<select[^>]* name="(\w+)"[^>]*>(?:<option value="[^"]*">[^<]*</option>)*(?:<option value="([^"]*)" selected)?"#,
        ];
        let mut fields = Vec::new();
        for control in controls {
            for found in Regex::new(control).unwrap().captures_iter(&page.text) {
                let value = found.get(2).map_or("", |value| value.as_str());
                fields.push((found[1].to_owned(), unescape(value)));
            }
        }
        Self { action: action.expect(&page.text), fields }
    }

    #[track_caller]
    pub fn at(server: &Http, path: &str) -> Self {
        Self::on(&server.get(path).expect(200))
    }

    pub fn values(&self, name: &str) -> Vec<&str> {
        let named = self.fields.iter().filter(|(field, _)| field == name);
        named.map(|(_, value)| value.as_str()).collect()
    }

    /// Types into a control, which the form must have.
    #[track_caller]
    pub fn fill(mut self, name: &str, value: &str) -> Self {
        self.fields.iter_mut().find(|(field, _)| field == name).expect(name).1 = value.into();
        self
    }

    /// Ticks a checkbox or a radio button.
    pub fn tick(mut self, name: &str, value: &str) -> Self {
        self.fields.push((name.into(), value.into()));
        self
    }

    /// Presses the button with this label, as a person does. `page` is the one that has the form.
    #[track_caller]
    pub fn click(&self, server: &Http, page: &Reply, label: &str) -> Reply {
        let action = captures(page, &format!(r#"<button[^>]* value="([^"]*)">{label}</button>"#));
        self.press(server, action.first().expect(label))
    }

    /// Presses Enter, which stands for the form's first button.
    #[track_caller]
    pub fn enter(&self, server: &Http, page: &Reply) -> Reply {
        self.press(server, &captures(page, r#"<button[^>]* value="([^"]*)""#)[0])
    }

    /// Presses a button. Browsers send every line break as CRLF.
    #[track_caller]
    pub fn press(&self, server: &Http, action: &str) -> Reply {
        let values: Vec<_> =
            self.fields.iter().map(|(_, text)| text.replace('\n', "\r\n")).collect();
        let fields = self.fields.iter().zip(&values).map(|((name, _), text)| (&**name, &**text));
        server.post_form(&self.action, &Vec::from_iter(fields.chain([("action", action)])))
    }
}
