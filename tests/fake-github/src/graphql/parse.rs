//! As much of GraphQL's syntax as our queries use. Their validity is checked against the schema elsewhere.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

#[derive(Default)]
pub struct Document {
    pub query: Vec<Selection>,
    pub fragments: HashMap<String, Selection>,
}

pub enum Selection {
    Field(Field),
    /// `... on Type { }`
    On(String, Vec<Selection>),
    /// `...Fragment`
    Spread(String),
}

pub struct Field {
    pub alias: String,
    pub name: String,
    pub arguments: Value,
    pub selections: Vec<Selection>,
}

pub fn parse(text: &str, variables: &Value) -> Option<Document> {
    let mut spaced = String::new();
    for line in text.lines() {
        spaced += &line
            .split('#')
            .next()?
            .replace("...", " ... ")
            .replace(',', " ");
        spaced += " ";
    }
    for mark in "{}()[]:".chars() {
        spaced = spaced.replace(mark, &format!(" {mark} "));
    }
    let mut parser = Parser {
        tokens: spaced.split_whitespace().collect(),
        variables,
    };
    let mut document = Document::default();
    while !parser.tokens.is_empty() {
        if parser.eat("fragment") {
            document.fragments.insert(parser.next()?, parser.spread()?);
        } else if parser.tokens[0] == "{" {
            document.query = parser.selections()?;
        } else {
            parser.next();
        }
    }
    Some(document)
}

struct Parser<'a> {
    tokens: VecDeque<&'a str>,
    variables: &'a Value,
}

impl Parser<'_> {
    fn next(&mut self) -> Option<String> {
        self.tokens.pop_front().map(Into::into)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.tokens.pop_front_if(|next| *next == token).is_some()
    }

    fn selections(&mut self) -> Option<Vec<Selection>> {
        let mut selections = Vec::new();
        if self.eat("{") {
            while !self.eat("}") {
                selections.push(if self.eat("...") {
                    self.spread()?
                } else {
                    self.field()?
                });
            }
        }
        Some(selections)
    }

    fn spread(&mut self) -> Option<Selection> {
        Some(if self.eat("on") {
            Selection::On(self.next()?, self.selections()?)
        } else {
            Selection::Spread(self.next()?)
        })
    }

    fn field(&mut self) -> Option<Selection> {
        let alias = self.next()?;
        let name = if self.eat(":") {
            self.next()?
        } else {
            alias.clone()
        };
        let arguments = if self.eat("(") {
            self.pairs(")")?
        } else {
            Value::Null
        };
        Some(Selection::Field(Field {
            alias,
            name,
            arguments,
            selections: self.selections()?,
        }))
    }

    fn pairs(&mut self, end: &str) -> Option<Value> {
        let mut pairs = Value::Null;
        while !self.eat(end) {
            let name = self.next()?;
            self.eat(":");
            pairs[name] = self.value()?;
        }
        Some(pairs)
    }

    fn value(&mut self) -> Option<Value> {
        if self.eat("[") {
            return Some(
                std::iter::from_fn(|| if self.eat("]") { None } else { self.value() }).collect(),
            );
        }
        if self.eat("{") {
            return self.pairs("}");
        }
        let token = self.next()?;
        Some(match token.strip_prefix('$') {
            Some(name) => self.variables[name].clone(),
            None => serde_json::from_str(&token).unwrap_or(token.into()),
        })
    }
}
