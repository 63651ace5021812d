use bytemuck::Pod;
use half::f16;

/// An element that vectors load into, and store from, 32-bit lanes.
pub(crate) trait Lane: Pod + Send + Sync {
    /// Whether loading copies the sign.
    const SIGNED: bool;
    /// Whether it is a half-precision float. Its lane then has the bits of the same `f32`.
    const IS_HALF: bool = false;

    /// The lane that holds this element.
    fn to_lane(self) -> i32;
    /// The element that `lane` holds.
    fn from_lane(lane: i32) -> Self;
}

/// An element whose lane has the bits of an `f32`.
pub(crate) trait Real: Lane {}

impl Real for f32 {}
impl Real for f16 {}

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

impl Lane for f16 {
    const SIGNED: bool = true;
    const IS_HALF: bool = true;

    #[inline(always)]
    fn to_lane(self) -> i32 {
        self.to_f32_const().to_lane()
    }

    #[inline(always)]
    fn from_lane(lane: i32) -> Self {
        Self::from_f32_const(f32::from_lane(lane))
    }
}
