/// Why the GPU cannot do something.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No adapter gave a device that can run compute shaders.
    #[error("there is no usable GPU ({0}); install a driver for Vulkan, Metal or DirectX 12")]
    NoAdapter(String),
    /// The device was reset, removed or destroyed.
    #[error("the GPU device is lost; make a new `Gpu` to use it again")]
    Lost,
    /// The system cut some work short, so the device's buffers cannot be trusted.
    #[error("the system aborted work on the GPU, perhaps for taking too long; make a new `Gpu` to use it again")]
    Aborted,
    /// The device has too little free memory.
    #[error("the GPU is out of memory; drop other interpreters and buffers, or use smaller inputs")]
    OutOfMemory,
    /// A buffer or a tensor is larger than shaders can use.
    #[error("{bytes} bytes are more than the {limit} that this GPU takes in one buffer")]
    #[non_exhaustive]
    TooLarge {
        /// What was asked for.
        bytes: u64,
        /// The device's limit.
        limit: u64,
    },
    /// A buffer cannot hold a tensor; the text says why.
    #[error("{0}")]
    Buffer(String),
    /// wgpu or the driver refused something.
    #[error("the GPU refused the work: {0}")]
    Refused(String),
}

/// The result of a call to the GPU.
pub type Result<T, E = Error> = std::result::Result<T, E>;
