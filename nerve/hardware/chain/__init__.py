"""Every step from a converter's samples to a vote, in integers: what `chain.v` must equal."""
