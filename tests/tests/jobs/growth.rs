//! What a job costs as it gets more ranks.
