//! The registers that come with a Cortex-M core. Only the cycle counter does anything.

const DWT_CTRL: u32 = 0xe000_1000;
const DWT_CYCCNT: u32 = 0xe000_1004;
const DEMCR: u32 = 0xe000_edfc;
const CYCCNTENA: u32 = 1;
const TRCENA: u32 = 1 << 24;

#[derive(Clone, Default)]
pub struct CortexSystem {
    demcr: u32,
    dwt_control: u32,
    count: u32,
    counted_until: u64,
}

impl CortexSystem {
    fn catch_up(&mut self, now: u64) {
        if self.demcr & TRCENA != 0 && self.dwt_control & CYCCNTENA != 0 {
            self.count = self.count.wrapping_add((now - self.counted_until) as u32);
        }
        self.counted_until = now;
    }

    pub fn register(&mut self, address: u32, now: u64) -> Option<&mut u32> {
        self.catch_up(now);
        match address {
            DWT_CTRL => Some(&mut self.dwt_control),
            DWT_CYCCNT => Some(&mut self.count),
            DEMCR => Some(&mut self.demcr),
            _ => None,
        }
    }
}
