//! The sequences of tokens that end an answer.

#[derive(Default)]
pub(crate) struct Stops(Vec<Vec<u32>>);

impl Stops {
    /// Exporters also list each stop after each mark of punctuation, which would be swallowed with it. So a sequence that
    /// holds a shorter one is left out.
    pub(crate) fn new(mut all: Vec<Vec<u32>>) -> Self {
        all.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        let mut stops = Vec::<Vec<u32>>::new();
        for sequence in all.into_iter().filter(|sequence| !sequence.is_empty()) {
            if !stops.iter().any(|stop| sequence.windows(stop.len()).any(|window| window == stop)) {
                stops.push(sequence);
            }
        }
        Self(stops)
    }

    /// Shortest first.
    pub(crate) fn all(&self) -> &[Vec<u32>] {
        &self.0
    }

    /// The length of the stop that `ids` end with.
    pub(crate) fn ending(&self, ids: &[u32]) -> Option<usize> {
        self.0.iter().find(|stop| ids.ends_with(stop)).map(Vec::len)
    }

    /// How many of the last `ids` could be the start of a stop.
    pub(crate) fn begun(&self, ids: &[u32]) -> usize {
        self.0.iter().filter_map(|stop| (1..stop.len()).rfind(|&len| ids.ends_with(&stop[..len]))).max().unwrap_or(0)
    }
}
