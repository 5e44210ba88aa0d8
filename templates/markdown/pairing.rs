//! Decides which of an author's tags count, from where each stands among the others.

use std::collections::HashMap;

use super::events::{MAX_DEPTH, TooIntricate};
use super::tag::Candidate;
use crate::record::elements::Role;

/// Misnested blocks cost the sanitiser more with each one.
const MAX_BLOCKS: usize = 1_000;

/// Sets `counts` on each tag that is markup.
pub fn choose(tags: &mut [Candidate]) -> Result<(), TooIntricate> {
    let closings = closings(tags);
    // The elements that count and are open, with the place of each one's closing tag.
    let mut open = Vec::<(usize, usize)>::new();
    let (mut blocks, mut text_until) = (0, 0);
    for place in 0..tags.len() {
        if let Some(closed) = open.iter().rposition(|(_, closing)| *closing == place) {
            open.remove(closed);
            tags[place].counts = true;
            continue;
        }
        let tag = &tags[place];
        if place < text_until || tag.role.is_block() && tag.is_in_span {
            continue;
        }
        let around = open.iter().map(|(opening, _)| &*tags[*opening].name);
        if needs_no_closing(tag, around) {
            tags[place].counts = true;
        } else if let Some(&closing) = closings.get(&place).filter(|_| can_be_paired(tag)) {
            if tag.role == Role::Unknown {
                text_until = closing;
            } else {
                blocks += usize::from(!matches!(tag.role, Role::Inline | Role::Paragraph));
                open.push((place, closing));
                tags[place].counts = true;
            }
        }
        if open.len() > MAX_DEPTH || blocks > MAX_BLOCKS {
            return Err(TooIntricate);
        }
    }
    Ok(())
}

fn can_be_paired(tag: &Candidate) -> bool {
    match tag.role {
        Role::TablePart | Role::Void => false,
        _ => tag.name != "a" || tag.anchor().or(tag.attribute("href")).is_some(),
    }
}

/// `around` has the names of the open elements, the outermost first.
fn needs_no_closing<'a>(
    tag: &Candidate,
    mut around: impl DoubleEndedIterator<Item = &'a str>,
) -> bool {
    match tag.role {
        Role::Item(lists) => around.next_back().is_some_and(|name| lists.contains(&name)),
        Role::Paragraph => tag.is_in_html_block,
        Role::TablePart => around.any(|name| name == "table"),
        Role::Void if tag.name == "img" => !tag.closes && tag.image().is_some(),
        Role::Void if tag.name == "source" => around.any(|name| name == "picture"),
        Role::Void | Role::Rule => true,
        Role::Inline | Role::Heading | Role::Block | Role::Unknown => false,
    }
}

/// By the place of an opening tag, that of the nearest closing tag of its name.
fn closings(tags: &[Candidate]) -> HashMap<usize, usize> {
    // For each name, its opening tags so far, each with how many block tags came up to it.
    let mut open = HashMap::<&str, Vec<(usize, usize)>>::new();
    let (mut closings, mut block_tags) = (HashMap::new(), 0);
    for (place, tag) in tags.iter().enumerate() {
        let before = block_tags;
        block_tags += usize::from(tag.role.is_block());
        let open = open.entry(&tag.name).or_default();
        if !tag.closes {
            open.push((place, block_tags));
        } else if let Some((opening, at_opening)) = open.pop() {
            let is_in_one_run = at_opening == before && tags[opening].run == tag.run;
            if is_in_one_run || !matches!(tag.role, Role::Inline | Role::Heading) {
                closings.insert(opening, place);
            }
        }
    }
    closings
}
