//! What a static assertion cannot ask: which names the headers declare, where, and with what members.

use std::collections::HashMap;
use std::ops::Range;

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

    /// The names of a struct's members, in order.
    pub fn members(&self, tag: &str) -> Vec<&'a str> {
        let declarators = self.tokens[self.body(tag).unwrap_or_default()]
            .split(|token| matches!(*token, ";" | ","));
        let name = |declarator: &[&'a str]| {
            let ends_name = |token: &&str| matches!(*token, "[" | ":" | "__attribute__");
            declarator.split(ends_name).next()?.last().copied()
        };
        declarators.filter_map(name).collect()
    }

    fn body(&self, tag: &str) -> Option<Range<usize>> {
        let start = self.tokens.windows(2).position(|pair| pair == [tag, "{"])? + 2;
        let mut depth = 1;
        let length = self.tokens[start..].iter().position(|token| {
            depth += i32::from(*token == "{") - i32::from(*token == "}");
            depth == 0
        })?;
        Some(start..start + length)
    }
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
