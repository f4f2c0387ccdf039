//! The providers whose hosts are known, and the variables that their own SDKs read.

use crate::conversation::Wire;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Provider {
    OpenAi,
    Azure,
    Anthropic,
    Google,
}

impl Provider {
    const ALL: [Self; 4] = [Self::OpenAi, Self::Azure, Self::Anthropic, Self::Google];

    /// The provider that `host` belongs to.
    pub(crate) fn at(host: &str) -> Option<Self> {
        let is_under = |domain: &&str| {
            host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        Self::ALL.into_iter().find(|provider| provider.domains().iter().any(is_under))
    }

    /// The provider whose format `wire` is.
    pub(crate) fn of(wire: Wire) -> Self {
        match wire {
            Wire::Chat | Wire::Responses => Self::OpenAi,
            Wire::Anthropic => Self::Anthropic,
            Wire::Gemini => Self::Google,
        }
    }

    fn domains(self) -> &'static [&'static str] {
        match self {
            Self::OpenAi => &["api.openai.com"],
            Self::Azure => {
                &["openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"]
            }
            Self::Anthropic => &["api.anthropic.com"],
            Self::Google => &["generativelanguage.googleapis.com"],
        }
    }

    /// In the order in which they are tried.
    pub(crate) fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::OpenAi => &["OPENAI_API_KEY"],
            Self::Azure => &["AZURE_OPENAI_API_KEY"],
            Self::Anthropic => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
            Self::Google => &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
        }
    }

    pub(crate) fn url_variable(self) -> &'static str {
        match self {
            Self::OpenAi => "OPENAI_BASE_URL",
            Self::Azure => "AZURE_OPENAI_ENDPOINT",
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::Google => "GOOGLE_GEMINI_BASE_URL",
        }
    }
}

/// Every variable from which an [`Endpoint`](crate::Endpoint) may take a key unasked.
pub fn key_variables() -> impl Iterator<Item = &'static str> {
    Provider::ALL.into_iter().flat_map(Provider::key_variables).copied()
}
