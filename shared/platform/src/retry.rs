//! How long to wait before trying again.

use std::time::Duration;

/// Waits before try number `attempt + 1` of a call that was throttled or met a conflict: at most 20 ms at first, and at
/// most 640 ms in the end.
pub async fn pause(attempt: u32) {
    tokio::time::sleep(Duration::from_millis(fastrand::u64(5..=20 << attempt.min(5)))).await;
}

/// A message's delay: `base` after its first failure, doubling up to `cap`, less up to a quarter at random.
pub fn backoff(failures: u32, base: Duration, cap: Duration) -> Duration {
    base.saturating_mul(1 << (failures.clamp(1, 31) - 1)).min(cap).mul_f64(1.0 - fastrand::f64() / 4.0)
}
