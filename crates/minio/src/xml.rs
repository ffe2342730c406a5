//! S3's XML, as a tree. Readers take out the elements they know, so that what is left shows what they do not.

use std::{fmt, str::FromStr};

use quick_xml::{Reader, escape, events::Event};

use crate::Error;

/// Depth is limited because dropping a tree recurses. No S3 document is half this deep.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Element {
    name: String,
    pub(crate) text: String,
    children: Vec<Element>,
}

impl Element {
    pub(crate) fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub(crate) fn with(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    /// Adds a child that holds only text.
    pub(crate) fn field(self, name: &str, text: impl ToString) -> Self {
        self.optional(name, Some(text))
    }

    pub(crate) fn optional(self, name: &str, text: Option<impl ToString>) -> Self {
        self.with(text.map(|text| Self { text: text.to_string(), ..Self::new(name) }))
    }

    pub(crate) fn parse(document: &[u8]) -> Result<Self, Error> {
        std::str::from_utf8(document).ok().and_then(Self::read).ok_or_else(|| Error::Malformed("it is not XML".into()))
    }

    fn read(document: &str) -> Option<Self> {
        let mut reader = Reader::from_str(document);
        reader.config_mut().expand_empty_elements = true;
        let mut open: Vec<Self> = Vec::new();
        loop {
            let text = match reader.read_event().ok()? {
                Event::Start(start) if open.len() < MAX_DEPTH => {
                    open.push(Self::new(start.local_name().as_ref()));
                    continue;
                }
                Event::End(_) => {
                    let closed = open.pop()?;
                    let Some(parent) = open.last_mut() else { return Some(closed) };
                    parent.children.push(closed);
                    continue;
                }
                Event::Text(text) => text.xml10_content().into_owned(),
                Event::CData(text) => text.xml10_content().into_owned(),
                Event::GeneralRef(name) => escape::unescape(&format!("&{};", &*name)).ok()?.into_owned(),
                Event::Start(_) | Event::Eof => return None,
                _ => continue,
            };
            if let Some(element) = open.last_mut() {
                element.text.push_str(&text);
            }
        }
    }

    /// Removes the children of a name.
    pub(crate) fn take_all(&mut self, name: &str) -> Vec<Self> {
        self.children.extract_if(.., |child| child.name == name).collect()
    }

    /// The name and the text of each child.
    pub(crate) fn into_fields(self) -> impl Iterator<Item = (String, String)> {
        self.children.into_iter().map(|child| (child.name, child.text))
    }

    /// Removes the element at a path of names.
    pub(crate) fn take(&mut self, path: &[&str]) -> Option<Self> {
        let (name, rest) = path.split_first()?;
        let position = self.children.iter().position(|child| child.name == *name)?;
        if rest.is_empty() { Some(self.children.remove(position)) } else { self.children.get_mut(position)?.take(rest) }
    }

    /// The text at a path, which is empty if there is none.
    pub(crate) fn take_text(&mut self, path: &[&str]) -> String {
        self.take(path).unwrap_or_default().text
    }

    pub(crate) fn take_value<T: FromStr>(&mut self, path: &[&str]) -> Option<T> {
        self.take(path)?.text.trim().parse().ok()
    }

    /// Whether anything is left that says more than its absence would.
    pub(crate) fn has_content(&self) -> bool {
        let has_text = match self.name.as_str() {
            // These hold a user's own text, in which a space or "false" is as good as any other.
            "Prefix" | "Key" => !self.text.is_empty(),
            _ => !matches!(self.text.trim(), "" | "false"),
        };
        has_text || self.children.iter().any(Self::has_content)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}>{}", self.name, escape::escape(&self.text).replace('\r', "&#13;"))?;
        self.children.iter().try_for_each(|child| child.fmt(f))?;
        write!(f, "</{}>", self.name)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_was_not_taken_is_noticed() {
        let mut root = Element::parse(b"<?xml version='1.0'?>\n<a xmlns='x'><b><c>1</c><d/></b><e>2</e></a>").unwrap();
        assert_eq!(root.take_value(&["b", "c"]), Some(1));
        assert!(root.has_content());
        assert_eq!(root.take_text(&["e"]), "2");
        assert!(!root.has_content());
    }

    #[test]
    fn refuses_what_is_cut_short_or_too_deep() {
        assert!(Element::parse(b"<a><b></b>").is_err());
        assert!(Element::parse(format!("{}{}", "<a>".repeat(99), "</a>".repeat(99)).as_bytes()).is_err());
    }

    proptest! {
        #[test]
        fn text_round_trips(text in "[ \t\r\n<>&'\"a;#\\]]{0,12}|\\PC*") {
            let element = Element::new("a").field("b", text);
            prop_assert_eq!(Element::parse(element.to_string().as_bytes()), Ok(element));
        }

        #[test]
        fn whatever_is_read_can_be_written_back(
            text in "<a>(<n:b k='>'/>|&(amp|#13|#0|#xD800|x);|<!--<-->|<!\\[CDATA\\[<&\r\\]\\]>|[ \r\né]){0,6}</a>",
        ) {
            if let Ok(element) = Element::parse(text.as_bytes()) {
                prop_assert_eq!(Element::parse(element.to_string().as_bytes()), Ok(element));
            }
        }
    }
}
