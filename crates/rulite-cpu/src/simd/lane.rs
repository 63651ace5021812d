use bytemuck::Pod;

/// An element that vectors load into, and store from, 32-bit lanes.
pub(crate) trait Lane: Pod + Send + Sync {
    /// Whether loading copies the sign.
    const SIGNED: bool;

    /// The lane that holds this element.
    fn to_lane(self) -> i32;
    /// The element in the low bits of `lane`.
    fn from_lane(lane: i32) -> Self;
}

macro_rules! integer_lanes {
    ($($integer:ty),*) => {$(
        impl Lane for $integer {
            const SIGNED: bool = <$integer>::MIN != 0;

            #[inline(always)]
            fn to_lane(self) -> i32 {
                self.into()
            }

            #[inline(always)]
            fn from_lane(lane: i32) -> Self {
                lane as Self
            }
        }
    )*};
}

integer_lanes!(i8, u8, i16, u16, i32);

impl Lane for f32 {
    const SIGNED: bool = true;

    #[inline(always)]
    fn to_lane(self) -> i32 {
        self.to_bits().cast_signed()
    }

    #[inline(always)]
    fn from_lane(lane: i32) -> Self {
        Self::from_bits(lane.cast_unsigned())
    }
}
