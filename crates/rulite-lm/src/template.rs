//! Messages to the text of a prompt.

use std::sync::OnceLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, ErrorKind, Value, context};

use crate::metadata::{Affixes, Metadata, RoleAffixes};
use crate::{Error, Message, Result, Role};

/// What a template may spend, and how much more for each message. A unit is an instruction, or 64 bytes that it makes.
const FUEL: [u64; 2] = [2_000_000, 5000];

pub(crate) struct Template {
    jinja: String,
    /// Whether it wants each message's content as a list of parts.
    takes_parts: OnceLock<bool>,
    /// What older files have instead.
    affixes: RoleAffixes,
    start: String,
    end: String,
}

impl Template {
    /// `start` and `end` spell the start token and a stop token.
    pub(crate) fn new(metadata: &Metadata, start: String, end: String) -> Self {
        let affixes = metadata.affixes.clone().unwrap_or_default();
        Self { jinja: metadata.template.clone(), takes_parts: OnceLock::new(), affixes, start, end }
    }

    /// The conversation as text. With `prompts`, it ends where the model's answer begins.
    pub(crate) fn render(&self, messages: &[Message], prompts: bool) -> Result<String> {
        if self.jinja.is_empty() {
            return Ok(self.with_affixes(messages, prompts));
        }
        // Given a string, a template that wants parts fails or, worse, leaves the message out.
        let takes_parts = self.takes_parts.get_or_init(|| {
            const PROBE: &str = "0123456789";
            let shows = |parts| {
                self.with_jinja(&[Message::new(Role::User, PROBE)], true, parts).is_ok_and(|text| text.contains(PROBE))
            };
            !shows(false) && shows(true)
        });
        self.with_jinja(messages, prompts, *takes_parts).map_err(|error| match error.kind() {
            ErrorKind::OutOfFuel => Error::Template("it does not end".to_owned()),
            _ => Error::Template(error.to_string()),
        })
    }

    /// With the settings and functions that Hugging Face gives a template.
    fn with_jinja(&self, messages: &[Message], prompts: bool, as_parts: bool) -> Result<String, minijinja::Error> {
        let refusal = |reason: String| minijinja::Error::new(ErrorKind::InvalidOperation, reason);
        let fuel = messages.iter().map(|message| FUEL[1] + message.content.len() as u64).sum::<u64>();
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_fuel(Some(FUEL[0] + fuel));
        environment.set_recursion_limit(100);
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", move |reason: String| Err::<(), _>(refusal(reason)));
        environment.add_function("strftime_now", move |format: &str| {
            let now = jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC);
            jiff::fmt::strtime::format(format, &now).map_err(|error| refusal(error.to_string()))
        });

        let messages = Value::from_iter(messages.iter().map(|Message { role, content }| {
            let parts = || Value::from_iter([context! { type => "text", text => content }]);
            context! { role => role.name(), content => if as_parts { parts() } else { Value::from(content) } }
        }));
        let (bos_token, eos_token) = (&self.start, &self.end);
        environment
            .render_str(&self.jinja, context! { messages, add_generation_prompt => prompts, bos_token, eos_token })
    }

    fn with_affixes(&self, messages: &[Message], prompts: bool) -> String {
        let RoleAffixes { user, model, system } = &self.affixes;
        // The oldest files have only the user's, whose suffix begins the answer too.
        let (user, model) = (
            user.clone().unwrap_or_default(),
            model.clone().unwrap_or(Affixes { prefix: String::new(), suffix: self.end.clone() }),
        );
        let (mut text, mut instructions) = (String::new(), String::new());
        for Message { role, content } in messages {
            let Affixes { prefix, suffix } = match (role, system) {
                (Role::System, None) => {
                    // They go before the user's next words.
                    instructions.extend([content, "\n\n"]);
                    continue;
                }
                (Role::System, Some(system)) => system,
                (Role::User, _) => &user,
                (Role::Assistant, _) => &model,
            };
            text.extend([prefix, &std::mem::take(&mut instructions), content, suffix].map(String::as_str));
        }
        if prompts { text + &model.prefix } else { text }
    }
}
