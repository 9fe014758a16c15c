//! Reads the preprocessed headers, to learn what a static assertion cannot tell: which names are
//! declared, in which file, and which members a struct has.

use std::collections::HashMap;

/// A preprocessor's output, as tokens.
#[derive(Default)]
pub struct Preprocessed<'a> {
    tokens: Vec<&'a str>,
    /// The token at which each file starts or resumes.
    files: Vec<(usize, &'a str)>,
    first_use: HashMap<&'a str, usize>,
}

impl<'a> Preprocessed<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut this = Self::default();
        for line in text.lines().map(str::trim) {
            if let Some(directive) = line.strip_prefix('#') {
                let is_marker = directive
                    .trim_start_matches("line")
                    .trim_start()
                    .starts_with(|c: char| c.is_ascii_digit());
                let file = directive.split_once('"').and_then(|(_, rest)| rest.rsplit_once('"'));
                this.files
                    .extend(file.filter(|_| is_marker).map(|(file, _)| (this.tokens.len(), file)));
                continue;
            }
            let mut rest = line;
            while let Some(first) = rest.chars().next() {
                let word = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
                let (token, tail) = rest.split_at(word.max(first.len_utf8()));
                this.first_use.entry(token).or_insert(this.tokens.len());
                this.tokens.push(token);
                rest = tail.trim_start();
            }
        }
        this
    }

    pub fn has(&self, name: &str) -> bool {
        self.first_use.contains_key(name)
    }

    /// The header that first mentions `name`.
    pub fn file_of(&self, name: &str) -> Option<&'a str> {
        let position = *self.first_use.get(name)?;
        self.files.iter().rev().find(|(start, _)| *start <= position).map(|(_, file)| *file)
    }

    /// The tokens from the first mention of `name` up to the next semicolon.
    pub fn statement_after(&self, name: &str) -> &[&'a str] {
        let rest =
            self.first_use.get(name).map_or(&[][..], |position| &self.tokens[position + 1..]);
        rest.split(|token| *token == ";").next().unwrap_or(rest)
    }

    /// The members of the struct with this tag, in order.
    pub fn members(&self, tag: &str) -> Vec<Member<'a>> {
        let start = self.tokens.windows(2).position(|pair| pair == [tag, "{"]);
        start.map_or_else(Vec::new, |start| members(&mut self.tokens[start + 2..].iter().copied()))
    }
}

/// A member of a struct or union.
#[derive(Default)]
pub struct Member<'a> {
    /// `None` for an unnamed struct or union, whose members count as its owner's.
    pub name: Option<&'a str>,
    /// The members of this member's type, if that type is defined in place.
    pub members: Vec<Member<'a>>,
}

/// Reads members up to the brace that ends their struct or union.
fn members<'a>(tokens: &mut impl Iterator<Item = &'a str>) -> Vec<Member<'a>> {
    let (mut found, mut member, mut is_past_name) = (Vec::new(), Member::default(), false);
    while let Some(token) = tokens.next() {
        match token {
            "}" => break,
            "{" => member = Member { name: None, members: members(tokens) },
            ";" | "," => {
                found.push(std::mem::take(&mut member));
                is_past_name = false;
            }
            "[" | ":" | "__attribute__" => is_past_name = true,
            word if !is_past_name && word.starts_with(is_word) => member.name = Some(word),
            _ => {}
        }
    }
    found
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
