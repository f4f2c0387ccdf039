//! The scripted person, who answers only what is asked.

use serde::Deserialize;

const NO_VIEW: &str = "I have nothing to say on that. Ask me about something specific.";

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Answer {
    /// A question is on a topic if it has a word that starts with it.
    topics: Vec<String>,
    pub answer: String,
}

impl Answer {
    pub(crate) fn check(&self) -> Result<(), String> {
        let is_sound =
            !self.topics.is_empty() && self.topics.iter().all(|topic| spaced(topic).len() > 1);
        is_sound
            .then_some(())
            .ok_or("each of the person's answers needs `topics` with words in them".to_owned())
    }
}

pub(crate) struct Person(pub Vec<Answer>);

impl Person {
    /// Every answer whose topic the question names.
    pub(crate) fn reply(&self, question: &str) -> String {
        let question = spaced(question);
        let is_asked =
            |known: &&Answer| known.topics.iter().any(|topic| question.contains(&spaced(topic)));
        let answers: Vec<&str> =
            self.0.iter().filter(is_asked).map(|known| &*known.answer).collect();
        if answers.is_empty() { NO_VIEW.to_owned() } else { answers.join("\n") }
    }

    pub(crate) fn learn(&mut self, news: &[Answer]) {
        let is_replaced = |topic| news.iter().any(|new| new.topics.contains(topic));
        self.0 = self
            .0
            .iter()
            .filter(|old| !old.topics.iter().any(is_replaced))
            .chain(news)
            .cloned()
            .collect();
    }
}

/// Lower-case words, each after one space.
fn spaced(text: &str) -> String {
    let words =
        text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| format!(" {}", word.to_lowercase())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(topics: &[&str], answer: &str) -> Answer {
        Answer {
            topics: topics.iter().map(|topic| topic.to_string()).collect(),
            answer: answer.into(),
        }
    }

    #[test]
    fn only_what_is_asked_is_answered() {
        let mut person = Person(vec![answer(&["port"], "80"), answer(&["exit code", "fail"], "2")]);
        assert_eq!(person.reply("Which PORTS?"), "80");
        assert_eq!(person.reply("The port, and the exit-codes?"), "80\n2");
        for vague in ["Anything important to report?", "Tell me everything", ""] {
            assert_eq!(person.reply(vague), NO_VIEW);
        }
        person.learn(&[answer(&["port"], "443")]);
        assert_eq!(person.reply("port on failure"), "2\n443");
    }
}
