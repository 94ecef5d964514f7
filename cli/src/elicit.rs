//! Puts a server's questions to the person at the terminal.

use std::io::{self, IsTerminal};

use console::style;
use indusagi_mcp::Json;
use indusagi_mcp::json::Object;
use indusagi_mcp::sys::Terminal;
use tokio::sync::Mutex;

use crate::output::{self, BARS, continued, line, plain, say};
use crate::typing::{branches, required, typed};

/// One question at a time.
static TURN: Mutex<()> = Mutex::const_new(());

/// The controlling terminal, so that stdin is free for arguments. Bars stay hidden while it is open.
struct Keyboard(Terminal);

impl Keyboard {
    fn open() -> Option<Self> {
        io::stderr().is_terminal().then_some(())?;
        let keyboard = Self(Terminal::open()?);
        let _ = BARS.clear();
        BARS.set_draw_target(indicatif::ProgressDrawTarget::hidden());
        Some(keyboard)
    }

    /// `None` at the end of input.
    async fn ask(&mut self, prompt: &str) -> Option<String> {
        console::Term::stderr().write_str(prompt).ok()?;
        let Some(answer) = self.0.line().await else {
            say("");
            return None;
        };
        Some(answer.trim().to_owned())
    }

    async fn agrees(&mut self, question: &str) -> Option<bool> {
        loop {
            match &*self.ask(&format!("{question} [Y/n] ")).await?.to_lowercase() {
                "" | "y" | "yes" => return Some(true),
                "n" | "no" => return Some(false),
                _ => {}
            }
        }
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        BARS.set_draw_target(indicatif::ProgressDrawTarget::stderr());
    }
}

/// Answers an elicitation. With no terminal it declines, and the end of input cancels.
pub(crate) async fn answer(server: &str, request: &Json) -> Json {
    let _turn = TURN.lock().await;
    let [message, url, schema] = request.pick(["message", "url", "requestedSchema"]);
    let action = |action| Object::new().text("action", action);
    let Some(mut keyboard) = Keyboard::open() else {
        output::warning(format_args!(
            "with no terminal, a question from {server} is declined: {}",
            plain(message)
        ));
        return action("decline").finish();
    };
    say(format_args!(
        "{} asks: {}",
        style(line(server)).for_stderr().cyan().bold(),
        continued(plain(message))
    ));
    let answered = async {
        let question = match url {
            Some(_) => format!("  {}\nWill you open this address?", line(&plain(url))),
            None => "Answer?".to_owned(),
        };
        if !keyboard.agrees(&question).await? {
            return Some(action("decline"));
        }
        Some(action("accept").raw("content", &fill(&mut keyboard, &schema.unwrap_or_default()).await?))
    };
    answered.await.unwrap_or_else(|| action("cancel")).finish()
}

async fn fill(keyboard: &mut Keyboard, schema: &Json) -> Option<Json> {
    let required = required(schema);
    let mut content = Object::new();
    for (name, property) in schema.get("properties").unwrap_or_default().members() {
        let field = Field::new(&name, property, required.contains(&name));
        let value = loop {
            match field.read(&keyboard.ask(&field.prompt).await?) {
                Ok(value) => break value,
                Err(why) => say(format_args!("  {}", style(line(&why)).for_stderr().red())),
            }
        };
        content = content.optional(&name, value.as_ref());
    }
    Some(content.finish())
}

struct Field {
    schema: Json,
    prompt: String,
    is_list: bool,
    /// Whether it may be left empty. The core fills in a default.
    may_skip: bool,
    choices: Vec<Json>,
}

impl Field {
    fn new(name: &str, schema: Json, required: bool) -> Self {
        let [title, description, default, items, kind] =
            schema.pick(["title", "description", "default", "items", "type"]);
        let choices: Vec<_> = (branches(items.as_ref().unwrap_or(&schema)).iter())
            .flat_map(|branch| {
                branch.get("const").into_iter().chain(branch.get("enum").unwrap_or_default().elements())
            })
            .collect();
        let (kind, default) = (plain(kind), plain(default));
        let listed = choices.iter().map(|choice| plain(Some(choice.clone()))).collect::<Vec<_>>().join(", ");
        let mut notes = vec![match &*kind {
            "array" => format!("any of {listed}"),
            _ if !choices.is_empty() => format!("one of {listed}"),
            "boolean" => "yes or no".to_owned(),
            _ => kind.clone(),
        }];
        notes.extend((!default.is_empty()).then(|| format!("default {default}")));
        notes.extend((!required && default.is_empty()).then(|| "optional".to_owned()));
        let label = title.map_or_else(|| name.to_owned(), |title| plain(Some(title)));
        let about =
            description.map(|text| format!("  {}\n", style(line(&plain(Some(text)))).for_stderr().dim()));
        let prompt =
            format!("{}  {} ({}): ", about.unwrap_or_default(), line(&label), line(&notes.join("; ")));
        Self { schema, prompt, is_list: kind == "array", may_skip: !required || !default.is_empty(), choices }
    }

    fn read(&self, text: &str) -> Result<Option<Json>, String> {
        if text.is_empty() {
            return if self.may_skip { Ok(None) } else { Err("An answer is needed".to_owned()) };
        }
        let texts = if self.is_list { text.split(',').map(str::trim).collect() } else { vec![text] };
        let value = typed(&texts, &self.schema).map_err(|why| format!("The answer {why}"))?;
        let bound = |key| self.schema.get(key)?.decode::<f64>().ok();
        let number = value.decode::<f64>().ok();
        let is_offered = |text: &&str| self.choices.iter().any(|choice| plain(Some(choice.clone())) == *text);
        match (number.zip(bound("minimum")), number.zip(bound("maximum"))) {
            (Some((number, least)), _) if number < least => Err(format!("The least is {least}")),
            (_, Some((number, most))) if number > most => Err(format!("The most is {most}")),
            _ if !self.choices.is_empty() && !texts.iter().all(is_offered) => {
                Err("That is not a choice".to_owned())
            }
            _ => Ok(Some(value)),
        }
    }
}
