//! The protocol buffers that describe a model, as far as they bear on text.

use prost::Message;

use crate::{Container, Error, MemberKind, Result};

/// LiteRT-LM's `LlmMetadata`.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Metadata {
    #[prost(message, optional, tag = "1")]
    pub(crate) start: Option<Tokens>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) stops: Vec<Tokens>,
    #[prost(message, optional, tag = "3")]
    pub(crate) affixes: Option<RoleAffixes>,
    #[prost(message, optional, tag = "4")]
    pub(crate) sampler: Option<Sampler>,
    #[prost(int32, tag = "5")]
    pub(crate) most_tokens: i32,
    #[prost(string, tag = "7")]
    pub(crate) template: String,
    #[prost(message, optional, tag = "9")]
    pub(crate) suppressed: Option<Ids>,
}

/// Ids, or else the text that they stand for.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Tokens {
    #[prost(message, optional, tag = "1")]
    pub(crate) ids: Option<Ids>,
    #[prost(string, tag = "2")]
    pub(crate) text: String,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Ids {
    #[prost(uint32, repeated, tag = "1")]
    pub(crate) ids: Vec<u32>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct RoleAffixes {
    #[prost(message, optional, tag = "1")]
    pub(crate) user: Option<Affixes>,
    #[prost(message, optional, tag = "2")]
    pub(crate) model: Option<Affixes>,
    #[prost(message, optional, tag = "3")]
    pub(crate) system: Option<Affixes>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Affixes {
    #[prost(string, tag = "1")]
    pub(crate) prefix: String,
    #[prost(string, tag = "2")]
    pub(crate) suffix: String,
}

/// Zero stands for a number that is not set.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Sampler {
    #[prost(int32, tag = "1")]
    pub(crate) kind: i32,
    #[prost(int32, tag = "2")]
    pub(crate) k: i32,
    #[prost(float, tag = "3")]
    pub(crate) p: f32,
    #[prost(float, tag = "4")]
    pub(crate) temperature: f32,
    #[prost(int32, optional, tag = "5")]
    pub(crate) seed: Option<i32>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct ExecutorMetadata {
    #[prost(message, optional, tag = "1")]
    executor: Option<Executor>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Executor {
    #[prost(message, repeated, tag = "2")]
    pub(crate) states: Vec<StateBuffer>,
    #[prost(message, optional, tag = "3")]
    pub(crate) masks: Option<Masks>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct StateBuffer {
    #[prost(string, tag = "1")]
    pub(crate) prefill_input: String,
    #[prost(string, tag = "2")]
    pub(crate) prefill_output: String,
    #[prost(string, tag = "3")]
    pub(crate) decode_input: String,
    #[prost(string, tag = "4")]
    pub(crate) decode_output: String,
    #[prost(int32, tag = "6")]
    pub(crate) kind: i32,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Masks {
    #[prost(uint32, tag = "3")]
    pub(crate) sliding_window: u32,
}

/// MediaPipe's `LlmParameters`, which older bundles have.
#[derive(Clone, PartialEq, prost::Message)]
struct TaskMetadata {
    #[prost(uint32, optional, tag = "4")]
    start_id: Option<u32>,
    #[prost(string, repeated, tag = "5")]
    stops: Vec<String>,
    #[prost(string, tag = "6")]
    start: String,
    #[prost(message, optional, tag = "8")]
    user: Option<TaskAffixes>,
    #[prost(message, optional, tag = "17")]
    affixes: Option<TaskRoleAffixes>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct TaskRoleAffixes {
    #[prost(message, optional, tag = "1")]
    user: Option<TaskAffixes>,
    #[prost(message, optional, tag = "2")]
    model: Option<TaskAffixes>,
    #[prost(message, optional, tag = "3")]
    system: Option<TaskAffixes>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct TaskAffixes {
    #[prost(string, tag = "2")]
    prefix: String,
    #[prost(string, tag = "3")]
    suffix: String,
}

impl Metadata {
    pub(crate) fn of(container: &Container) -> Result<Self> {
        let bytes = container.read(MemberKind::Metadata)?.unwrap_or_default();
        // The two messages give their fields 4 and 5 different types, so no file with stop tokens reads as both.
        Self::decode(&*bytes).or_else(|error| {
            TaskMetadata::decode(&*bytes).map(Self::from).map_err(|_| Error::damaged("metadata", error))
        })
    }
}

impl From<TaskMetadata> for Metadata {
    fn from(task: TaskMetadata) -> Self {
        let roles = task.affixes.unwrap_or_default();
        let [user, model, system] = [roles.user.or(task.user), roles.model, roles.system]
            .map(|role| role.map(|TaskAffixes { prefix, suffix }| Affixes { prefix, suffix }));
        Self {
            start: Some(Tokens { ids: task.start_id.map(|id| Ids { ids: vec![id] }), text: task.start }),
            stops: task.stops.into_iter().map(|text| Tokens { ids: None, text }).collect(),
            affixes: Some(RoleAffixes { user, model, system }),
            ..Self::default()
        }
    }
}

impl Sampler {
    pub(crate) const TOP_K: i32 = 1;
    pub(crate) const TOP_P: i32 = 2;
}

impl StateBuffer {
    pub(crate) const RECURRENT: i32 = 5;
}

impl Executor {
    pub(crate) fn of(container: &Container) -> Result<Self> {
        let bytes = container.read(MemberKind::ExecutorMetadata)?.unwrap_or_default();
        let metadata = ExecutorMetadata::decode(&*bytes).map_err(|error| Error::damaged("executor metadata", error))?;
        Ok(metadata.executor.unwrap_or_default())
    }
}
